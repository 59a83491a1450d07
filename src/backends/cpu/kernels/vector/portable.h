// For any CPU: the compiler maps these to whatever its baseline has.
#pragma once

#include <cstdint>

namespace ulna::cpu::ULNA_ISA {
inline constexpr int vector_size = 16;
inline constexpr int registers = 16;
inline constexpr bool has_masks = false;
using Byte = std::int8_t;
}  // namespace ulna::cpu::ULNA_ISA

#include "backends/cpu/kernels/vector/types.h"

namespace ulna::cpu::ULNA_ISA {

using I16 = std::int16_t __attribute__((vector_size(vector_size)));
using U16 = std::uint16_t __attribute__((vector_size(vector_size)));
using QuarterBytes = Byte __attribute__((vector_size(lanes)));

ULNA_INLINE F32 fma(F32 a, F32 b, F32 c) { return a * b + c; }
ULNA_INLINE F32 at_least(F32 x, F32 low) { return x < low ? low : x; }
ULNA_INLINE F32 at_most(F32 x, F32 high) { return x > high ? high : x; }

ULNA_INLINE F32 square_root(F32 x) {
  return F32{__builtin_sqrtf(x[0]), __builtin_sqrtf(x[1]), __builtin_sqrtf(x[2]), __builtin_sqrtf(x[3])};
}

/// Adding 1.5 * 2^23 leaves the rounded integer in the low bits.
ULNA_INLINE I32 round_to_int(F32 x) {
  const F32 magic = splat(0x1.8p23F);
  return as<I32>(as<U32>(at_least(x, splat(-0x1p22F)) + magic) - as<U32>(magic));
}

ULNA_INLINE I32 widen(const void* bytes) { return __builtin_convertvector(load<QuarterBytes>(bytes), I32); }

ULNA_INLINE Bytes narrow(const I32 (&steps)[4], std::int32_t zero_point) {
  QuarterBytes quarters[4];
  for (int i = 0; i < 4; ++i) {
    const I32 raised = steps[i] < -128 - zero_point ? splat(-128 - zero_point) : steps[i];
    const I32 lowered = raised > 127 - zero_point ? splat(127 - zero_point) : raised;
    quarters[i] = __builtin_convertvector(lowered + zero_point, QuarterBytes);
  }
  return load<Bytes>(quarters);
}

ULNA_INLINE void interleave(const Bytes (&rows)[4], I32 (&words)[4]) {
  Byte mixed[4 * vector_size];
  for (int i = 0; i < 4 * vector_size; ++i) mixed[i] = rows[i % 4][i / 4];
  __builtin_memcpy(words, mixed, sizeof mixed);
}

/// Even and odd bytes as 16-bit numbers, in which a product of two signed bytes fits.
struct Quads {
  I16 even;
  I16 odd;
};

ULNA_INLINE Quads activation_quads(I32 words) {
  return {as<I16>(as<U16>(words) << 8) >> 8, as<I16>(words) >> 8};
}
ULNA_INLINE Quads weight_quads(I32 words) { return activation_quads(words); }
ULNA_INLINE I32 dot(I32 sum, Quads x, Quads weights) {
  const auto add_pairs = [](I16 products) {
    return (as<I32>(as<U32>(products) << 16) >> 16) + (as<I32>(products) >> 16);
  };
  return wrapping_add(sum, add_pairs(x.even * weights.even) + add_pairs(x.odd * weights.odd));
}

}  // namespace ulna::cpu::ULNA_ISA

#include "backends/cpu/kernels/vector/maskless.h"
