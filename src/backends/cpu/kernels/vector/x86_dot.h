// What the dot products of x86 can do.
#pragma once

#include "backends/cpu/kernels/vector/x86_products.h"

namespace ulna::cpu::ULNA_ISA {

inline constexpr bool has_pair_dot = true;

using Quads = I32;
ULNA_INLINE Quads activation_quads(I32 words) { return words; }
ULNA_INLINE Quads weight_quads(I32 words) { return words; }

#if defined(__AVX512VNNI__) || defined(__AVXVNNI__)
inline constexpr bool has_quad_dot = true;
inline constexpr bool dot_saturates = false;
inline constexpr int dot_temporaries = 0;
inline constexpr int pair_temporaries = 0;
#else
inline constexpr bool has_quad_dot = false;
inline constexpr bool dot_saturates = true;
inline constexpr int dot_temporaries = 2;
inline constexpr int pair_temporaries = 1;

/// Negates the bytes of x where those of `signs` are negative. Where those are zero, the result is x or zero.
ULNA_INLINE I32 with_byte_signs(I32 x, I32 signs) {
#ifdef __AVX512F__
  return as<I32>(_mm512_mask_sub_epi8(raw(x), _mm512_movepi8_mask(raw(signs)), __m512i{}, raw(x)));
#elif defined(__AVX2__)
  return as<I32>(_mm256_sign_epi8(raw(x), raw(signs)));
#else
  return as<I32>(_mm_sign_epi8(raw(x), raw(signs)));
#endif
}
#define ULNA_SATURATING_DOT
#endif

}  // namespace ulna::cpu::ULNA_ISA
