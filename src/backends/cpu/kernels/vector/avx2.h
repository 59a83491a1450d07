// AVX2 and FMA, with or without AVX-VNNI.
#pragma once

#include <immintrin.h>

#include <cstdint>

namespace ulna::cpu::ULNA_ISA {
inline constexpr int vector_size = 32;
inline constexpr int registers = 16;
inline constexpr bool has_masks = false;
inline constexpr bool has_fma = true;
using Byte = std::uint8_t;
}  // namespace ulna::cpu::ULNA_ISA

#include "backends/cpu/kernels/vector/types.h"

namespace ulna::cpu::ULNA_ISA {

ULNA_INLINE __m256i raw(auto vector) { return as<__m256i>(vector); }

ULNA_INLINE F32 fma(F32 a, F32 b, F32 c) { return _mm256_fmadd_ps(a, b, c); }
ULNA_INLINE F32 at_least(F32 x, F32 low) { return _mm256_max_ps(low, x); }
ULNA_INLINE F32 at_most(F32 x, F32 high) { return _mm256_min_ps(high, x); }
ULNA_INLINE F32 square_root(F32 x) { return _mm256_sqrt_ps(x); }
ULNA_INLINE I32 round_to_int(F32 x) { return as<I32>(_mm256_cvtps_epi32(x)); }
ULNA_INLINE F32 permute(F32 x, I32 sources) { return _mm256_permutevar8x32_ps(x, raw(sources)); }

ULNA_INLINE I32 load_first_words(const void* address, Size size) {
  const I32 mask = I32{0, 4, 8, 12, 16, 20, 24, 28} < static_cast<std::int32_t>(size);
  return as<I32>(_mm256_maskload_ps(static_cast<const float*>(address), raw(mask)));
}

ULNA_INLINE I16 widen_to_shorts(const void* bytes) {
  return as<I16>(_mm256_cvtepu8_epi16(load<__m128i>(bytes)));
}
ULNA_INLINE I16 widen_weights(const void* bytes) {
  return as<I16>(_mm256_cvtepi8_epi16(load<__m128i>(bytes)));
}

ULNA_INLINE I32 widen(const void* bytes) {
  return as<I32>(_mm256_cvtepu8_epi32(_mm_cvtsi64_si128(load<std::int64_t>(bytes))));
}

// Packs and unpacks stay within 128-bit lanes, which the permutes here make up for.
ULNA_INLINE Bytes narrow(const I32 (&steps)[4], std::int32_t zero_point) {
  const __m256i zero = _mm256_set1_epi16(static_cast<std::int16_t>(zero_point));
  const __m256i low = _mm256_adds_epi16(_mm256_packs_epi32(raw(steps[0]), raw(steps[1])), zero);
  const __m256i high = _mm256_adds_epi16(_mm256_packs_epi32(raw(steps[2]), raw(steps[3])), zero);
  return as<Bytes>(
      _mm256_permutevar8x32_epi32(_mm256_packus_epi16(low, high), raw(I32{0, 4, 1, 5, 2, 6, 3, 7})));
}

ULNA_INLINE void interleave(const Bytes (&rows)[4], I32 (&words)[4]) {
  const auto spread = [](Bytes row) {
    return _mm256_permutevar8x32_epi32(raw(row), raw(I32{0, 2, 4, 6, 1, 3, 5, 7}));
  };
  const __m256i a = spread(rows[0]);
  const __m256i b = spread(rows[1]);
  const __m256i c = spread(rows[2]);
  const __m256i d = spread(rows[3]);
  words[0] = as<I32>(_mm256_unpacklo_epi16(_mm256_unpacklo_epi8(a, b), _mm256_unpacklo_epi8(c, d)));
  words[1] = as<I32>(_mm256_unpackhi_epi16(_mm256_unpacklo_epi8(a, b), _mm256_unpacklo_epi8(c, d)));
  words[2] = as<I32>(_mm256_unpacklo_epi16(_mm256_unpackhi_epi8(a, b), _mm256_unpackhi_epi8(c, d)));
  words[3] = as<I32>(_mm256_unpackhi_epi16(_mm256_unpackhi_epi8(a, b), _mm256_unpackhi_epi8(c, d)));
}

ULNA_INLINE Bytes repeat_16_bytes(const void* address) {
  return as<Bytes>(_mm256_broadcastsi128_si256(load<__m128i>(address)));
}
ULNA_INLINE Bytes shuffle_bytes(Bytes table, Bytes indices) {
  return as<Bytes>(_mm256_shuffle_epi8(raw(table), raw(indices)));
}
ULNA_INLINE Bytes choose_by_top_bit(Bytes bits, Bytes if_clear, Bytes if_set) {
  return as<Bytes>(_mm256_blendv_epi8(raw(if_clear), raw(if_set), raw(bits)));
}

}  // namespace ulna::cpu::ULNA_ISA

#include "backends/cpu/kernels/vector/maskless.h"
#include "backends/cpu/kernels/vector/shuffle_table.h"
#include "backends/cpu/kernels/vector/x86_dot.h"
