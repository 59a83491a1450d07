// Stands in for the kernels' header of this name, whose instructions a simulated CPU does not have.
#pragma once

#include <algorithm>

namespace ulna::cpu::ULNA_ISA {

using UnsignedBytes = std::uint8_t __attribute__((vector_size(vector_size)));
using SignedBytes = std::int8_t __attribute__((vector_size(vector_size)));

inline F32 add_product(F32 sum, F32 x, F32 weight) { return fma(x, weight, sum); }

inline I32 dot_pairs(I32 sum, I32 x, I32 weights) {
  auto sums = as<U32>(sum);
  for (int i = 0; i < 2 * lanes; ++i) sums[i / 2] += as<I16>(x)[i] * as<I16>(weights)[i];
  return as<I32>(sums);
}

#if ULNA_SIMULATED_VNNI
inline I32 dot(I32 sum, I32 x, I32 weights) {
  auto sums = as<U32>(sum);
  for (int i = 0; i < vector_size; ++i) sums[i / 4] += as<UnsignedBytes>(x)[i] * as<SignedBytes>(weights)[i];
  return as<I32>(sums);
}

inline F32 dot_bf16(F32 sum, I32 x, I32 weights) {
  const auto high = [](I32 pairs) { return as<F32>(as<U32>(pairs) & 0xffff0000U); };
  const auto low = [](I32 pairs) { return as<F32>(as<U32>(pairs) << 16); };
  return fma(low(x), low(weights), fma(high(x), high(weights), sum));
}
#else
inline I32 dot_in_shorts(I32 shorts, I32 x, I32 weights) {
  auto sums = as<U16>(shorts);
  const auto product = [&](int i) { return as<UnsignedBytes>(x)[i] * as<SignedBytes>(weights)[i]; };
  for (int i = 0; i < 2 * lanes; ++i)
    sums[i] += std::clamp(product(2 * i) + product(2 * i + 1), INT16_MIN, INT16_MAX);
  return as<I32>(sums);
}

inline I32 add_shorts(I32 shorts) { return dot_pairs(I32{}, shorts, splat(0x10001)); }
inline I32 dot(I32 sum, I32 x, I32 weights) {
  return wrapping_add(sum, add_shorts(dot_in_shorts(I32{}, x, weights)));
}
#endif

}  // namespace ulna::cpu::ULNA_ISA
