// Sums of products on x86. They are written as instructions because with the intrinsics GCC 12 copies
// every accumulator on each step, or computes all the products first and spills them.
#pragma once

namespace ulna::cpu::ULNA_ISA {

ULNA_INLINE F32 add_product(F32 sum, F32 x, F32 weight) {
  asm volatile("vfmadd231ps %2, %1, %0" : "+v"(sum) : "v"(x), "v"(weight));
  return sum;
}

inline constexpr bool has_pair_dot = true;

using Quads = I32;
ULNA_INLINE Quads activation_quads(I32 words) { return words; }
ULNA_INLINE Quads weight_quads(I32 words) { return words; }

#ifdef __AVX512VNNI__
inline constexpr bool has_quad_dot = true;
inline constexpr bool dot_saturates = false;
inline constexpr int dot_temporaries = 0;
inline constexpr int pair_temporaries = 0;

ULNA_INLINE I32 dot(I32 sum, Quads x, Quads weights) {
  asm volatile("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(x), "v"(weights));
  return sum;
}
ULNA_INLINE I32 dot_pairs(I32 sum, I32 x, I32 weights) {
  asm volatile("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(x), "v"(weights));
  return sum;
}
/// Not every CPU with VNNI has this one; isa.cpp knows which do.
ULNA_INLINE F32 dot_bf16(F32 sum, I32 x, I32 weights) {
  asm volatile("vdpbf16ps %2, %1, %0" : "+v"(sum) : "v"(x), "v"(weights));
  return sum;
}
#else
inline constexpr bool has_quad_dot = false;
inline constexpr bool dot_saturates = true;
inline constexpr int dot_temporaries = 2;
inline constexpr int pair_temporaries = 1;

ULNA_INLINE I32 dot(I32 sum, Quads x, Quads weights) {
  I32 products;
  asm volatile("vpmaddubsw %3, %2, %1; vpmaddwd %4, %1, %1; vpaddd %1, %0, %0"
               : "+v"(sum), "=&v"(products)
               : "v"(x), "v"(weights), "v"(splat(0x10001)));
  return sum;
}
ULNA_INLINE I32 dot_pairs(I32 sum, I32 x, I32 weights) {
  I32 products;
  asm volatile("vpmaddwd %3, %2, %1; vpaddd %1, %0, %0" : "+v"(sum), "=&v"(products) : "v"(x), "v"(weights));
  return sum;
}

/// Adds the products of each two bytes to a short, which is an instruction less than `dot` while the sums
/// fit.
ULNA_INLINE I32 dot_in_shorts(I32 shorts, Quads x, Quads weights) {
  I32 products;
  asm volatile("vpmaddubsw %3, %2, %1; vpaddw %1, %0, %0"
               : "+v"(shorts), "=&v"(products)
               : "v"(x), "v"(weights));
  return shorts;
}
ULNA_INLINE I32 add_shorts(I32 shorts) {
  asm("vpmaddwd %1, %0, %0" : "+v"(shorts) : "v"(splat(0x10001)));
  return shorts;
}

/// Negates the bytes of x where those of `signs` are negative. Where those are zero, the result is x or zero.
ULNA_INLINE I32 with_byte_signs(I32 x, I32 signs) {
#ifdef __AVX512F__
  return as<I32>(_mm512_mask_sub_epi8(raw(x), _mm512_movepi8_mask(raw(signs)), __m512i{}, raw(x)));
#else
  return as<I32>(_mm256_sign_epi8(raw(x), raw(signs)));
#endif
}
#define ULNA_SATURATING_DOT
#endif

}  // namespace ulna::cpu::ULNA_ISA
