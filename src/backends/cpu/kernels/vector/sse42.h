// SSE up to 4.2, for the Celerons and Atoms that have no AVX.
#pragma once

#include <immintrin.h>

#include <cstdint>

namespace ulna::cpu::ULNA_ISA {
inline constexpr int vector_size = 16;
inline constexpr int registers = 16;
inline constexpr bool has_masks = false;
inline constexpr bool has_fma = false;
using Byte = std::uint8_t;
}  // namespace ulna::cpu::ULNA_ISA

#include "backends/cpu/kernels/vector/types.h"

namespace ulna::cpu::ULNA_ISA {

ULNA_INLINE __m128i raw(auto vector) { return as<__m128i>(vector); }

ULNA_INLINE F32 fma(F32 a, F32 b, F32 c) { return a * b + c; }
ULNA_INLINE F32 at_least(F32 x, F32 low) { return _mm_max_ps(low, x); }
ULNA_INLINE F32 at_most(F32 x, F32 high) { return _mm_min_ps(high, x); }
ULNA_INLINE F32 square_root(F32 x) { return _mm_sqrt_ps(x); }
ULNA_INLINE I32 round_to_int(F32 x) { return as<I32>(_mm_cvtps_epi32(x)); }
ULNA_INLINE F32 permute(F32 x, I32 sources) {
  return as<F32>(_mm_shuffle_epi8(raw(x), raw(sources * 0x04040404 + 0x03020100)));
}

ULNA_INLINE I16 widen_to_shorts(const void* bytes) {
  return as<I16>(_mm_cvtepu8_epi16(_mm_loadu_si64(bytes)));
}
ULNA_INLINE I16 widen_weights(const void* bytes) { return as<I16>(_mm_cvtepi8_epi16(_mm_loadu_si64(bytes))); }

ULNA_INLINE I32 widen(const void* bytes) {
  return as<I32>(_mm_cvtepu8_epi32(_mm_cvtsi32_si128(load<std::int32_t>(bytes))));
}

ULNA_INLINE Bytes narrow(const I32 (&steps)[4], std::int32_t zero_point) {
  const __m128i zero = _mm_set1_epi16(static_cast<std::int16_t>(zero_point));
  const __m128i low = _mm_adds_epi16(_mm_packs_epi32(raw(steps[0]), raw(steps[1])), zero);
  const __m128i high = _mm_adds_epi16(_mm_packs_epi32(raw(steps[2]), raw(steps[3])), zero);
  return as<Bytes>(_mm_packus_epi16(low, high));
}

ULNA_INLINE void interleave(const Bytes (&rows)[4], I32 (&words)[4]) {
  const __m128i low[] = {_mm_unpacklo_epi8(raw(rows[0]), raw(rows[1])),
                         _mm_unpacklo_epi8(raw(rows[2]), raw(rows[3]))};
  const __m128i high[] = {_mm_unpackhi_epi8(raw(rows[0]), raw(rows[1])),
                          _mm_unpackhi_epi8(raw(rows[2]), raw(rows[3]))};
  words[0] = as<I32>(_mm_unpacklo_epi16(low[0], low[1]));
  words[1] = as<I32>(_mm_unpackhi_epi16(low[0], low[1]));
  words[2] = as<I32>(_mm_unpacklo_epi16(high[0], high[1]));
  words[3] = as<I32>(_mm_unpackhi_epi16(high[0], high[1]));
}

ULNA_INLINE Bytes repeat_16_bytes(const void* address) { return load<Bytes>(address); }
ULNA_INLINE Bytes shuffle_bytes(Bytes table, Bytes indices) {
  return as<Bytes>(_mm_shuffle_epi8(raw(table), raw(indices)));
}
ULNA_INLINE Bytes choose_by_top_bit(Bytes bits, Bytes if_clear, Bytes if_set) {
  return as<Bytes>(_mm_blendv_epi8(raw(if_clear), raw(if_set), raw(bits)));
}

/// Of a vector that is not whole, and not empty.
ULNA_INLINE I32 load_first_words(const void* address, Size size) {
  if (size < 8) return I32{load<std::int32_t>(address)};
  auto words = as<I32>(_mm_loadu_si64(address));
  if (size > 8) words[2] = load<std::int32_t>(at(address, 8));
  return words;
}

}  // namespace ulna::cpu::ULNA_ISA

#include "backends/cpu/kernels/vector/maskless.h"
#include "backends/cpu/kernels/vector/shuffle_table.h"
#include "backends/cpu/kernels/vector/x86_dot.h"
