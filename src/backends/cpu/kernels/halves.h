// f16 and bf16 as bit patterns. Narrowing rounds to nearest, ties to even.
#pragma once

#include "backends/cpu/kernels/vector.h"

namespace ulna::cpu::ULNA_ISA {

#if defined(__AVX512F__)
ULNA_INLINE F32 from_f16(LaneShorts x) { return _mm512_cvtph_ps(as<__m256i>(x)); }
ULNA_INLINE LaneShorts to_f16(F32 x) {
  return as<LaneShorts>(_mm512_maskz_cvtps_ph(0xffff, x, _MM_FROUND_TO_NEAREST_INT));
}
#elif defined(__F16C__)
ULNA_INLINE F32 from_f16(LaneShorts x) { return _mm256_cvtph_ps(as<__m128i>(x)); }
ULNA_INLINE LaneShorts to_f16(F32 x) { return as<LaneShorts>(_mm256_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT)); }
#elif defined(ULNA_NEON)
ULNA_INLINE F32 from_f16(LaneShorts x) { return vcvt_f32_f16(as<float16x4_t>(x)); }
ULNA_INLINE LaneShorts to_f16(F32 x) { return as<LaneShorts>(vcvt_f16_f32(x)); }
#else
ULNA_INLINE F32 from_f16(LaneShorts x) {
  const U32 bits = as<U32>(__builtin_convertvector(x, I32));
  const U32 shifted = (bits & 0x7fffU) << 13;
  // A subnormal is an integer times 2^-24. The rest need only their exponent's bias changed.
  const U32 normal = shifted + (shifted >= 0x0f800000U ? U32{} + 0x70000000U : U32{} + 0x38000000U);
  const U32 magnitude = shifted < 0x00800000U ? as<U32>(to_float(as<I32>(bits & 0x3ffU)) * 0x1p-24F) : normal;
  return as<F32>(magnitude | (bits & 0x8000U) << 16);
}

ULNA_INLINE LaneShorts to_f16(F32 x) {
  const U32 bits = as<U32>(x) & 0x7fffffffU;
  const auto size = as<F32>(bits);
  // Adding 1/2 rounds to a multiple of 2^-24, which is the step of the subnormals.
  const U32 finite = size < 0x1p-14F ? as<U32>(size + 0.5F) - 0x3f000000U
                                     : (bits - 0x38000000U + 0xfffU + (bits >> 13 & 1)) >> 13;
  const U32 magnitude = size < 65536.0F ? finite : is_nan(x) ? U32{} + 0x7e00U : U32{} + 0x7c00U;
  return __builtin_convertvector(magnitude | (as<U32>(x) >> 16 & 0x8000U), LaneShorts);
}
#endif

ULNA_INLINE F32 from_bf16(LaneShorts x) {
#if defined(__AVX512F__)
  return as<F32>(as<U32>(_mm512_cvtepu16_epi32(as<__m256i>(x))) << 16);
#elif defined(__AVX2__)
  return as<F32>(as<U32>(_mm256_cvtepu16_epi32(as<__m128i>(x))) << 16);
#elif defined(ULNA_NEON)
  return as<F32>(vshll_n_s16(as<int16x4_t>(x), 16));
#else
  return as<F32>(as<U32>(__builtin_convertvector(x, I32)) << 16);
#endif
}

}  // namespace ulna::cpu::ULNA_ISA
