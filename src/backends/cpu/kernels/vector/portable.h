// For any CPU: the compiler maps these to whatever its baseline has.
#pragma once

#include <cstdint>

namespace ulna::cpu::ULNA_ISA {
inline constexpr int vector_size = 16;
inline constexpr int registers = 16;
inline constexpr bool has_masks = false;
inline constexpr bool has_fma = false;
using Byte = std::int8_t;
}  // namespace ulna::cpu::ULNA_ISA

#include "backends/cpu/kernels/vector/types.h"

namespace ulna::cpu::ULNA_ISA {

using HalfBytes = Byte __attribute__((vector_size(vector_size / 2)));
using QuarterBytes = Byte __attribute__((vector_size(lanes)));

ULNA_INLINE F32 fma(F32 a, F32 b, F32 c) { return a * b + c; }
ULNA_INLINE F32 add_product(F32 sum, F32 x, F32 weight) { return fma(x, weight, sum); }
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

ULNA_INLINE F32 permute(F32 x, I32 sources) {
  return F32{x[sources[0]], x[sources[1]], x[sources[2]], x[sources[3]]};
}

/// Of a vector that is not whole, and not empty.
ULNA_INLINE I32 load_first_words(const void* address, Size size) {
  const auto word = [&](Size offset) { return offset < size ? load<std::int32_t>(at(address, offset)) : 0; };
  return I32{word(0), word(4), word(8), 0};
}

ULNA_INLINE I16 widen_to_shorts(const void* bytes) {
  return __builtin_convertvector(load<HalfBytes>(bytes), I16);
}
ULNA_INLINE I16 widen_weights(const void* bytes) { return widen_to_shorts(bytes); }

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

class ByteTable {
 public:
  ULNA_INLINE explicit ByteTable(const void* entries) : entries_(static_cast<const Byte*>(entries)) {}

  ULNA_INLINE Bytes operator()(Bytes indices) const {
    Byte values[vector_size];
    store(values, indices);
    for (Byte& value : values) value = entries_[static_cast<std::uint8_t>(value)];
    return load<Bytes>(values);
  }

 private:
  const Byte* entries_;
};

inline constexpr bool has_quad_dot = true;
inline constexpr bool has_pair_dot = false;
inline constexpr bool dot_saturates = false;
inline constexpr int dot_temporaries = 2;
inline constexpr int pair_temporaries = 4;

ULNA_INLINE I32 dot_pairs(I32 sum, I32 x, I32 weights) {
  const auto low = [](I32 pairs) { return as<I32>(as<U32>(pairs) << 16) >> 16; };
  return wrapping_add(wrapping_add(sum, low(x) * low(weights)), (x >> 16) * (weights >> 16));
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
