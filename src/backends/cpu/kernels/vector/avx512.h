// AVX-512 F, BW, DQ and VL, with or without VNNI.
#pragma once

// GCC 12 takes the intrinsics' own "undefined" vectors for mistakes.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <immintrin.h>
#pragma GCC diagnostic pop

#include <cstdint>

namespace ulna::cpu::ULNA_ISA {
inline constexpr int vector_size = 64;
inline constexpr int registers = 32;
inline constexpr bool has_masks = true;
inline constexpr bool has_fma = true;
using Byte = std::uint8_t;
}  // namespace ulna::cpu::ULNA_ISA

#include "backends/cpu/kernels/vector/types.h"

namespace ulna::cpu::ULNA_ISA {

ULNA_INLINE __m512i raw(auto vector) { return as<__m512i>(vector); }

ULNA_INLINE F32 fma(F32 a, F32 b, F32 c) { return _mm512_fmadd_ps(a, b, c); }
ULNA_INLINE F32 at_least(F32 x, F32 low) { return _mm512_max_ps(low, x); }
ULNA_INLINE F32 at_most(F32 x, F32 high) { return _mm512_min_ps(high, x); }
ULNA_INLINE F32 square_root(F32 x) { return _mm512_sqrt_ps(x); }
ULNA_INLINE I32 round_to_int(F32 x) { return as<I32>(_mm512_cvtps_epi32(x)); }
ULNA_INLINE F32 permute(F32 x, I32 sources) { return _mm512_permutexvar_ps(raw(sources), x); }

class Part {
 public:
  ULNA_INLINE explicit Part(Size size) : mask_(_bzhi_u64(~0ULL, static_cast<unsigned>(size))) {}

  template <typename T>
  ULNA_INLINE T load(const void* address) const {
    return as<T>(_mm512_maskz_loadu_epi8(mask_, address));
  }
  ULNA_INLINE void store(void* address, auto value) const {
    _mm512_mask_storeu_epi8(address, mask_, raw(value));
  }
  /// For a part of at most `lanes` bytes: a narrower access, which crosses fewer cache lines.
  ULNA_INLINE __m128i load_quarter(const void* address) const {
    return _mm_maskz_loadu_epi8(static_cast<__mmask16>(mask_), address);
  }
  ULNA_INLINE void store_quarter(void* address, __m128i value) const {
    _mm_mask_storeu_epi8(address, static_cast<__mmask16>(mask_), value);
  }

 private:
  __mmask64 mask_;
};

ULNA_INLINE I16 widen_to_shorts(const void* bytes) {
  return as<I16>(_mm512_cvtepu8_epi16(load<__m256i>(bytes)));
}
ULNA_INLINE I16 widen_weights(const void* bytes) {
  return as<I16>(_mm512_cvtepi8_epi16(load<__m256i>(bytes)));
}

ULNA_INLINE I32 widen(const void* bytes) { return as<I32>(_mm512_cvtepu8_epi32(load<__m128i>(bytes))); }
ULNA_INLINE I32 widen(const void* bytes, Part part) {
  return as<I32>(_mm512_cvtepu8_epi32(part.load_quarter(bytes)));
}

ULNA_INLINE void store_quarter(void* address, Bytes bytes, int quarter, Part part) {
  const __m512i all = raw(bytes);
  part.store_quarter(address, quarter == 0   ? _mm512_castsi512_si128(all)
                              : quarter == 1 ? _mm512_extracti32x4_epi32(all, 1)
                              : quarter == 2 ? _mm512_extracti32x4_epi32(all, 2)
                                             : _mm512_extracti32x4_epi32(all, 3));
}

/// Packs and unpacks stay within 128-bit lanes. This 4x4 transpose of words makes up for that.
ULNA_INLINE __m512i cross_lanes(__m512i words) {
  return _mm512_permutexvar_epi32(raw(I32{0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15}), words);
}

ULNA_INLINE Bytes narrow(const I32 (&steps)[4], std::int32_t zero_point) {
  const __m512i zero = _mm512_set1_epi16(static_cast<std::int16_t>(zero_point));
  const __m512i low = _mm512_adds_epi16(_mm512_packs_epi32(raw(steps[0]), raw(steps[1])), zero);
  const __m512i high = _mm512_adds_epi16(_mm512_packs_epi32(raw(steps[2]), raw(steps[3])), zero);
  return as<Bytes>(cross_lanes(_mm512_packus_epi16(low, high)));
}

ULNA_INLINE void interleave(const Bytes (&rows)[4], I32 (&words)[4]) {
  const __m512i a = cross_lanes(raw(rows[0]));
  const __m512i b = cross_lanes(raw(rows[1]));
  const __m512i c = cross_lanes(raw(rows[2]));
  const __m512i d = cross_lanes(raw(rows[3]));
  words[0] = as<I32>(_mm512_unpacklo_epi16(_mm512_unpacklo_epi8(a, b), _mm512_unpacklo_epi8(c, d)));
  words[1] = as<I32>(_mm512_unpackhi_epi16(_mm512_unpacklo_epi8(a, b), _mm512_unpacklo_epi8(c, d)));
  words[2] = as<I32>(_mm512_unpacklo_epi16(_mm512_unpackhi_epi8(a, b), _mm512_unpackhi_epi8(c, d)));
  words[3] = as<I32>(_mm512_unpackhi_epi16(_mm512_unpackhi_epi8(a, b), _mm512_unpackhi_epi8(c, d)));
}

/// Byte permutes need VBMI, so this takes the table as 128 pairs and then picks a half.
class ByteTable {
 public:
  ULNA_INLINE explicit ByteTable(const void* entries) {
    __builtin_memcpy(quarters_, entries, sizeof quarters_);
  }

  ULNA_INLINE Bytes operator()(Bytes indices) const {
    const __m512i odd = _mm512_slli_epi16(low_bytes(_mm512_srli_epi16(raw(indices), 8)), 8);
    return as<Bytes>(_mm512_mask_blend_epi8(0xaaaaaaaaaaaaaaaa, low_bytes(raw(indices)), odd));
  }

 private:
  ULNA_INLINE __m512i low_bytes(__m512i index) const {
    const __m512i pair_index = _mm512_srli_epi16(index, 1);
    const __m512i pairs =
        _mm512_mask_blend_epi16(_mm512_test_epi16_mask(index, _mm512_set1_epi16(0x80)),
                                _mm512_permutex2var_epi16(quarters_[0], pair_index, quarters_[1]),
                                _mm512_permutex2var_epi16(quarters_[2], pair_index, quarters_[3]));
    return _mm512_mask_srli_epi16(pairs, _mm512_test_epi16_mask(index, _mm512_set1_epi16(1)), pairs, 8);
  }

  __m512i quarters_[4];
};

}  // namespace ulna::cpu::ULNA_ISA

#include "backends/cpu/kernels/vector/x86_dot.h"
