// The integer sums of one block, for `mr` rows of signed bytes and one panel of codes. Each instruction set
// has one kind of them, `Dots<bits, mr>`, which provides:
//
//   offset_of(row, word)    where it wants four bytes of a row, among the tile's bytes for one unit
//   code_offset             what it takes from each code
//   first_word(sum)         what `start` must be given, for a row's sums to start from `sum`
//   start(words), add(bytes, unit), sum(row, vector)
#pragma once

#include "backends/cpu/kernels/narrow_panels.h"

namespace ulna::cpu::ULNA_ISA {

inline constexpr int words_in_unit = narrow_unit / 4;

/// Which of a unit's rows is in a byte of `code_word`. The activations are put in this order, so that the
/// codes can stay in their file's.
constexpr int row_in_unit(int bits, int word, int byte) {
  const int per_byte = 8 / bits;
  return word / per_byte * 4 * per_byte + byte * per_byte + word % per_byte;
}

template <int bits>
struct Codes {
  /// Only VNNI multiplies any unsigned byte by a signed one.
  static constexpr int code_offset = bits == 8 && (signed_bytes || dot_saturates) ? 128 : 0;
  static constexpr Size offset_of(Size row, Size word) { return row * narrow_unit + word * 4; }
  ULNA_INLINE static std::int32_t first_word(std::int32_t sum) { return sum; }

  /// Four codes of each column, in bytes.
  ULNA_INLINE static I32 code_word(const char* unit, Size word, Size v) {
    using UnsignedBytes = std::uint8_t __attribute__((vector_size(vector_size)));
    constexpr int per_byte = 8 / bits;
    constexpr std::uint8_t mask = (1 << bits) - 1;
    const auto packed = load<U32>(unit + (word / per_byte * narrow_vectors + v) * vector_size);
    const auto shift = static_cast<int>(word % per_byte * bits);
    if constexpr (bits == 8) return as<I32>(packed ^ (code_offset * 0x01010101U));
#ifdef ULNA_NEON
    const UnsignedBytes shifted = as<UnsignedBytes>(packed) >> shift;
    return as<I32>(shift + bits == 8 ? shifted : shifted & mask);
#else
    return as<I32>(as<UnsignedBytes>(packed >> shift) & mask);
#endif
  }
};

template <int bits, int mr>
struct DotsInWords : Codes<bits> {
  I32 sums[mr][narrow_vectors];

  ULNA_INLINE void start(const char* words) {
    ULNA_UNROLL
    for (Size i = 0; i < Size{mr} * narrow_vectors; ++i)
      sums[i / narrow_vectors][i % narrow_vectors] =
          splat(load<std::int32_t>(words + i / narrow_vectors * 4));
  }
  ULNA_INLINE I32 sum(int row, int v) const { return sums[row][v]; }

  /// Broadcasts each word of each row, and calls `step(sum, codes, x)`.
  ULNA_INLINE void add_by(const char* bytes, const char* unit, const auto& step) {
    ULNA_UNROLL
    for (int word = 0; word < words_in_unit; ++word) {
      I32 codes[narrow_vectors];
      ULNA_UNROLL
      for (int v = 0; v < narrow_vectors; ++v) codes[v] = this->code_word(unit, word, v);
      ULNA_UNROLL
      for (int r = 0; r < mr; ++r) {
        const I32 x = splat(load<std::int32_t>(bytes + this->offset_of(r, word)));
        ULNA_UNROLL
        for (int v = 0; v < narrow_vectors; ++v) sums[r][v] = step(sums[r][v], codes[v], x);
      }
    }
  }

  /// The codes take the place of the activations, which are the unsigned side on x86.
  ULNA_INLINE void add(const char* bytes, const char* unit) {
    add_by(bytes, unit,
           [](I32 sum, I32 codes, I32 x) { return dot(sum, activation_quads(codes), weight_quads(x)); });
  }
};

#if defined(ULNA_SATURATING_DOT)

/// A short holds the 16 products of small codes that it gets from a block of 32.
template <int bits, int mr>
struct Dots : DotsInWords<bits, mr> {
  ULNA_INLINE static std::int32_t first_word(std::int32_t sum) {
    return static_cast<std::int32_t>(static_cast<std::uint16_t>(sum / 2) * 0x10001U);
  }
  ULNA_INLINE void add(const char* bytes, const char* unit) { this->add_by(bytes, unit, dot_in_shorts); }
  ULNA_INLINE I32 sum(int row, int v) const { return add_shorts(this->sums[row][v]); }
};

/// With the signs moved to the activations, two products come to at most 2 * 128 * 127, and do not saturate.
template <int mr>
struct Dots<8, mr> : DotsInWords<8, mr> {
  ULNA_INLINE void add(const char* bytes, const char* unit) {
    this->add_by(bytes, unit, [](I32 sum, I32 codes, I32 x) {
      return dot(sum, with_byte_signs(codes, codes), with_byte_signs(x, codes));
    });
  }
};

#elif defined(ULNA_NEON) && defined(__ARM_FEATURE_DOTPROD)

template <int bits, int mr>
struct DotsByLane : DotsInWords<bits, mr> {
  ULNA_INLINE void add(const char* bytes, const char* unit) {
    I32 xs[mr];
    ULNA_UNROLL
    for (int r = 0; r < mr; ++r) xs[r] = load<I32>(bytes + this->offset_of(r, 0));
    // A short tile has the registers to unpack all its codes first, and an in-order core would otherwise wait
    // for each.
    I32 unpacked[words_in_unit][narrow_vectors];
    if constexpr (is_short) {
      ULNA_UNROLL
      for (int i = 0; i < words_in_unit * narrow_vectors; ++i)
        unpacked[i / narrow_vectors][i % narrow_vectors] =
            this->code_word(unit, i / narrow_vectors, i % narrow_vectors);
    }
    [&]<int... word>(Indices<word...>) __attribute__((always_inline)) {
      (add_word<word>(xs, unit, unpacked[word]), ...);
    }(indices<words_in_unit>());
  }

 private:
  static constexpr bool is_short = mr <= 4;

  template <int word>
  ULNA_INLINE void add_word(const I32 (&xs)[mr], const char* unit, const I32 (&unpacked)[narrow_vectors]) {
    ULNA_UNROLL
    for (int v = 0; v < narrow_vectors; ++v) {
      const I32 codes = is_short ? unpacked[v] : this->code_word(unit, word, v);
      ULNA_UNROLL
      for (int r = 0; r < mr; ++r)
        asm volatile("sdot %0.4s, %1.16b, %2.4b[%3]"
                     : "+w"(this->sums[r][v])
                     : "w"(codes), "w"(xs[r]), "i"(word));
    }
  }
};

#ifdef __ARM_FEATURE_MATMUL_INT8
/// i8mm multiplies 8 bytes of two rows by those of two columns, into a square of sums.
template <int bits, int mr>
struct Dots : Codes<bits> {
  static constexpr Size offset_of(Size row, Size word) {
    return (row / 2 * 2 + word / 2) * vector_size + row % 2 * 8 + word % 2 * 4;
  }

  ULNA_INLINE void start(const char* words) {
    ULNA_UNROLL
    for (Size pair = 0; pair < mr / 2; ++pair) {
      const int32x4_t both = vcombine_s32(load<int32x2_t>(words + pair * 8), int32x2_t{});
      ULNA_UNROLL
      for (I32& square : squares_[pair]) square = vzip1q_s32(both, both);
    }
  }

  ULNA_INLINE void add(const char* bytes, const char* unit) {
    ULNA_UNROLL
    for (int word = 0; word < words_in_unit; word += 2) {
      I32 columns[2 * narrow_vectors];
      ULNA_UNROLL
      for (Size v = 0; v < narrow_vectors; ++v) {
        const I32 front = this->code_word(unit, word, v);
        const I32 back = this->code_word(unit, word + 1, v);
        columns[2 * v] = vzip1q_s32(front, back);
        columns[2 * v + 1] = vzip2q_s32(front, back);
      }
      ULNA_UNROLL
      for (Size pair = 0; pair < mr / 2; ++pair) {
        const auto xs = load<I32>(bytes + offset_of(2 * pair, word));
        ULNA_UNROLL
        for (int i = 0; i < 2 * narrow_vectors; ++i)
          asm volatile("smmla %0.4s, %1.16b, %2.16b" : "+w"(squares_[pair][i]) : "w"(xs), "w"(columns[i]));
      }
    }
  }

  ULNA_INLINE I32 sum(int row, Size v) const {
    const auto left = as<int64x2_t>(squares_[row / 2][2 * v]);
    const auto right = as<int64x2_t>(squares_[row / 2][2 * v + 1]);
    return as<I32>(row % 2 == 0 ? vzip1q_s64(left, right) : vzip2q_s64(left, right));
  }

 private:
  I32 squares_[mr / 2][2 * narrow_vectors];
};

template <int bits>
struct Dots<bits, 1> : DotsByLane<bits, 1> {};
#else
template <int bits, int mr>
using Dots = DotsByLane<bits, mr>;
#endif

#else
template <int bits, int mr>
using Dots = DotsInWords<bits, mr>;
#endif

}  // namespace ulna::cpu::ULNA_ISA
