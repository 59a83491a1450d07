// NEON: that of ARMv8.0, or with dot products and fp16, or also with i8mm and bf16.
#pragma once

#include <arm_neon.h>

#include <cstdint>

namespace ulna::cpu::ULNA_ISA {
inline constexpr int vector_size = 16;
inline constexpr int registers = 32;
inline constexpr bool has_masks = false;
inline constexpr bool has_fma = true;
using Byte = std::int8_t;
}  // namespace ulna::cpu::ULNA_ISA

#include "backends/cpu/kernels/vector/types.h"

namespace ulna::cpu::ULNA_ISA {

ULNA_INLINE F32 fma(F32 a, F32 b, F32 c) { return vfmaq_f32(c, a, b); }
/// Volatile, like `dot`, so that products stay in the order that was chosen for in-order cores.
ULNA_INLINE F32 add_product(F32 sum, F32 x, F32 weight) {
  asm volatile("fmla %0.4s, %1.4s, %2.4s" : "+w"(sum) : "w"(x), "w"(weight));
  return sum;
}
ULNA_INLINE F32 at_least(F32 x, F32 low) { return vmaxq_f32(x, low); }
ULNA_INLINE F32 at_most(F32 x, F32 high) { return vminq_f32(x, high); }
ULNA_INLINE F32 square_root(F32 x) { return vsqrtq_f32(x); }
ULNA_INLINE I32 round_to_int(F32 x) { return vcvtnq_s32_f32(x); }
ULNA_INLINE F32 permute(F32 x, I32 sources) {
  return as<F32>(vqtbl1q_u8(as<uint8x16_t>(x), as<uint8x16_t>(sources * 0x04040404 + 0x03020100)));
}

/// GCC would spend an instruction on adding the two.
ULNA_INLINE I32 load_at(const char* base, Size offset) {
  I32 words;
  asm volatile("ldr %q0, [%1, %2]" : "=w"(words) : "r"(base), "r"(offset));
  return words;
}

/// Of a vector that is not whole, and not empty.
ULNA_INLINE I32 load_first_words(const void* address, Size size) {
  const auto word = [&](Size offset) { return offset < size ? load<std::int32_t>(at(address, offset)) : 0; };
  return I32{word(0), word(4), word(8), 0};
}

ULNA_INLINE I16 widen_to_shorts(const void* bytes) { return vmovl_s8(load<int8x8_t>(bytes)); }
ULNA_INLINE I16 widen_weights(const void* bytes) { return widen_to_shorts(bytes); }

ULNA_INLINE I32 widen(const void* bytes) {
  return vmovl_s16(vget_low_s16(vmovl_s8(vreinterpret_s8_s32(vdup_n_s32(load<std::int32_t>(bytes))))));
}

ULNA_INLINE Bytes narrow(const I32 (&steps)[4], std::int32_t zero_point) {
  const int16x8_t zero = vdupq_n_s16(static_cast<std::int16_t>(zero_point));
  const int16x8_t low = vqaddq_s16(vqmovn_high_s32(vqmovn_s32(steps[0]), steps[1]), zero);
  const int16x8_t high = vqaddq_s16(vqmovn_high_s32(vqmovn_s32(steps[2]), steps[3]), zero);
  return vqmovn_high_s16(vqmovn_s16(low), high);
}

ULNA_INLINE void interleave(const Bytes (&rows)[4], I32 (&words)[4]) {
  const int8x16x2_t ab = vzipq_s8(rows[0], rows[1]);
  const int8x16x2_t cd = vzipq_s8(rows[2], rows[3]);
  ULNA_UNROLL
  for (Size half = 0; half < 2; ++half) {
    const int16x8x2_t quads = vzipq_s16(as<int16x8_t>(ab.val[half]), as<int16x8_t>(cd.val[half]));
    words[2 * half] = as<I32>(quads.val[0]);
    words[2 * half + 1] = as<I32>(quads.val[1]);
  }
}

class ByteTable {
 public:
  ULNA_INLINE explicit ByteTable(const void* entries) {
    __builtin_memcpy(quarters_, entries, sizeof quarters_);
  }

  /// An index past a quarter's end leaves its lane as it is.
  ULNA_INLINE Bytes operator()(Bytes indices) const {
    auto rest = as<uint8x16_t>(indices);
    int8x16_t values{};
    ULNA_UNROLL
    for (const int8x16x4_t& quarter : quarters_) {
      values = vqtbx4q_s8(values, quarter, rest);
      rest -= 64;
    }
    return values;
  }

 private:
  int8x16x4_t quarters_[4];
};

inline constexpr bool has_pair_dot = false;
inline constexpr bool dot_saturates = false;
inline constexpr int dot_temporaries = 0;
inline constexpr int pair_temporaries = 0;

ULNA_INLINE I32 dot_pairs(I32 sum, I32 x, I32 weights) {
  const auto a = as<int16x8_t>(x);
  const auto b = as<int16x8_t>(weights);
  return wrapping_add(sum, vpaddq_s32(vmull_s16(vget_low_s16(a), vget_low_s16(b)), vmull_high_s16(a, b)));
}

#ifdef __ARM_FEATURE_DOTPROD
inline constexpr bool has_quad_dot = true;

using Quads = I32;
ULNA_INLINE Quads activation_quads(I32 words) { return words; }
ULNA_INLINE Quads weight_quads(I32 words) { return words; }
ULNA_INLINE I32 dot(I32 sum, Quads x, Quads weights) {
  asm volatile("sdot %0.4s, %1.16b, %2.16b" : "+w"(sum) : "w"(x), "w"(weights));
  return sum;
}
#else
inline constexpr bool has_quad_dot = false;

/// The first two bytes of each word, and then the last two, so that products can be summed in adjacent pairs.
using Quads = I32;

ULNA_INLINE Quads activation_quads(I32 words) {
  const uint8x16_t order{0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15};
  return as<I32>(vqtbl1q_u8(as<uint8x16_t>(words), order));
}
ULNA_INLINE Quads weight_quads(I32 words) { return activation_quads(words); }
ULNA_INLINE I32 dot(I32 sum, Quads x, Quads weights) {
  const auto a = as<int8x16_t>(x);
  const auto b = as<int8x16_t>(weights);
  return vpadalq_s16(vpadalq_s16(sum, vmull_s8(vget_low_s8(a), vget_low_s8(b))), vmull_high_s8(a, b));
}
#endif

}  // namespace ulna::cpu::ULNA_ISA

#include "backends/cpu/kernels/vector/maskless.h"
