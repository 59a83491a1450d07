// The part of the vector layer that compilers' vector types provide. An instruction set's header defines
// `vector_size` and `Byte`, includes this, and adds what has no operator.
#pragma once

#include "backends/cpu/kernels/table.h"

#define ULNA_INLINE [[gnu::always_inline]] inline
#define ULNA_UNROLL _Pragma("GCC unroll 64")

namespace ulna::cpu::ULNA_ISA {

inline constexpr int lanes = vector_size / 4;

using F32 = float __attribute__((vector_size(vector_size)));
using I32 = std::int32_t __attribute__((vector_size(vector_size)));
using U32 = std::uint32_t __attribute__((vector_size(vector_size)));
using I16 = std::int16_t __attribute__((vector_size(vector_size)));
using U16 = std::uint16_t __attribute__((vector_size(vector_size)));
using Bytes = Byte __attribute__((vector_size(vector_size)));

template <typename To, typename From>
ULNA_INLINE To as(From value) {
  return __builtin_bit_cast(To, value);
}

ULNA_INLINE const char* at(const void* base, Size offset) { return static_cast<const char*>(base) + offset; }
ULNA_INLINE char* at(void* base, Size offset) { return static_cast<char*>(base) + offset; }

template <typename T>
ULNA_INLINE T load(const void* address) {
  T value;
  __builtin_memcpy(&value, address, sizeof value);
  return value;
}

template <typename T>
ULNA_INLINE void store(void* address, T value) {
  __builtin_memcpy(address, &value, sizeof value);
}

// Subtracting zero is exact even for -0, so it compiles to a plain broadcast.
ULNA_INLINE F32 splat(float value) { return value - F32{}; }
ULNA_INLINE I32 splat(std::int32_t value) { return value - I32{}; }
ULNA_INLINE Bytes splat_byte(std::int32_t value) { return static_cast<Byte>(value) - Bytes{}; }

ULNA_INLINE F32 to_float(I32 value) { return __builtin_convertvector(value, F32); }

/// Sums of products may wrap on the way to a result that fits.
ULNA_INLINE I32 wrapping_add(I32 a, I32 b) { return as<I32>(as<U32>(a) + as<U32>(b)); }
ULNA_INLINE I32 wrapping_multiply(I32 a, I32 b) { return as<I32>(as<U32>(a) * as<U32>(b)); }

}  // namespace ulna::cpu::ULNA_ISA
