// Tiles of the matrix product for NEON, which multiplies by one lane of a register. So each row is loaded a
// vector at a time. gemm.cpp says what a kind of tile provides.
//
// The products are volatile instructions, which keeps the order below: each weight is loaded a round ahead of
// its use, as an in-order core needs, and nothing is hoisted into registers that the sums need.
#pragma once

#include "backends/cpu/kernels/gemm_epilogues.h"

namespace ulna::cpu::ULNA_ISA {

/// The first `size` bytes of a vector, with zeros after them.
template <Size size>
ULNA_INLINE I32 load_front(const void* address) {
  if constexpr (size == 4) return I32{load<std::int32_t>(address), 0, 0, 0};
  if constexpr (size == 8) return vcombine_s32(load<int32x2_t>(address), int32x2_t{});
  return load<I32>(address);
}

// A kind of product by lane. A vector of a row holds `elements`, and one of weights spans `span` vectors of
// columns, of which `weight<count>` loads the first `count`. Those take `sums_for(count)` registers of sums.
struct WordLanes {
  static constexpr int elements = 4;
  static constexpr int span = 1;
  static constexpr Size weight_size = vector_size;
  static constexpr int sums_for(int vectors) { return vectors; }
  template <int>
  ULNA_INLINE static I32 weight(const void* address) {
    return load<I32>(address);
  }
};

struct FloatLanes : WordLanes {
  using Sum = F32;
  static constexpr PanelFormat format{4, 4, 1};
  template <int lane, int>
  ULNA_INLINE static void add(F32* sum, I32 x, I32 weight) {
    asm volatile("fmla %0.4s, %1.4s, %2.s[%3]" : "+w"(*sum) : "w"(weight), "w"(x), "i"(lane));
  }
};

struct QuadLanes : WordLanes {
  using Sum = I32;
  static constexpr PanelFormat format{4, 4, 4};
  template <int lane, int>
  ULNA_INLINE static void add(I32* sum, I32 x, I32 weight) {
    asm volatile("sdot %0.4s, %1.16b, %2.4b[%3]" : "+w"(*sum) : "w"(weight), "w"(x), "i"(lane));
  }
};

struct Bf16Lanes : WordLanes {
  using Sum = F32;
  static constexpr PanelFormat format{4, 4, 2};
  template <int lane, int>
  ULNA_INLINE static void add(F32* sum, I32 x, I32 weight) {
    asm volatile("bfdot %0.4s, %1.8h, %2.2h[%3]" : "+w"(*sum) : "w"(weight), "w"(x), "i"(lane));
  }
};

/// Lanes of 16 bits can be named only in the first 16 registers, which "x" asks for.
struct ShortLanes {
  using Sum = I32;
  static constexpr PanelFormat format{4, 4, 1};
  static constexpr int elements = 8;
  static constexpr int span = 2;
  static constexpr Size weight_size = vector_size;
  static constexpr int sums_for(int vectors) { return vectors; }
  template <int count>
  ULNA_INLINE static I32 weight(const void* address) {
    return load_front<8 * count>(address);
  }
  template <int lane, int count>
  ULNA_INLINE static void add(I32* sums, I32 x, I32 weight) {
    asm volatile("smlal %0.4s, %1.4h, %2.h[%3]" : "+w"(sums[0]) : "w"(weight), "x"(x), "i"(lane));
    if constexpr (count == 2)
      asm volatile("smlal2 %0.4s, %1.8h, %2.h[%3]" : "+w"(sums[1]) : "w"(weight), "x"(x), "i"(lane));
  }
};

struct NarrowShortLanes : ShortLanes {
  static constexpr Size weight_size = vector_size / 2;
  template <int count>
  ULNA_INLINE static I32 weight(const void* address) {
    return as<I32>(
        vmovl_s8(count == 2 ? load<int8x8_t>(address) : vget_low_s8(as<int8x16_t>(load_front<4>(address)))));
  }
};

struct F16Lanes : ShortLanes {
  /// Eight halves.
  using Sum = I32;
  static constexpr PanelFormat format{6, 6, 1};
  static constexpr int sums_for(int vectors) { return (vectors + 1) / 2; }
  template <int lane, int>
  ULNA_INLINE static void add(I32* sum, I32 x, I32 weight) {
    asm volatile("fmla %0.8h, %1.8h, %2.h[%3]" : "+w"(*sum) : "w"(weight), "x"(x), "i"(lane));
  }
};

/// Sums in halves start from zero, and meet the bias or the blocks before them as floats.
template <typename, typename Epilogue, int mr, int nr>
struct HalfSums {
  static constexpr int per_row = F16Lanes::sums_for(nr);
  I32 sums[mr * per_row];

  ULNA_INLINE void start(const GemmArgs&, Size) {
    ULNA_UNROLL
    for (I32& sum : sums) sum = I32{};
  }
  ULNA_INLINE void finish(const GemmArgs& args, Size first_row) {
    ULNA_UNROLL
    for (int r = 0; r < mr; ++r) {
      F32 row[nr];
      Epilogue::template start<nr>(row, args, first_row + r);
      ULNA_UNROLL
      for (int v = 0; v < nr; ++v) {
        const auto halves = as<float16x8_t>(sums[r * per_row + v / 2]);
        row[v] += v % 2 == 0 ? vcvt_f32_f16(vget_low_f16(halves)) : vcvt_high_f32_f16(halves);
      }
      Epilogue::template finish<nr>(row, args, first_row + r);
    }
  }
};

template <typename Lanes, template <typename, typename, int, int> typename Sums = PlainSums>
struct ByLane {
  static constexpr PanelFormat format = Lanes::format;
  static constexpr Size weight_size = Lanes::weight_size;

  /// Each row takes its sums and a vector of input, and two registers take weights in turn.
  static constexpr int largest_mr(int nr) {
    const int rows = (registers - 2) / (Lanes::sums_for(nr) + 1);
    return rows < 8 ? rows : 8;
  }

  template <typename Epilogue, int mr, int nr>
  struct Tile : Sums<typename Lanes::Sum, Epilogue, mr, nr> {
    static constexpr Size step_words = 1;
    static constexpr Size turn_words = 4;

    template <Size words>
    ULNA_INLINE void add(const char* const (&rows)[mr], Size offset, const char* panel) {
      I32 weight = weight_for<0>(panel);
      I32 xs[mr];
      ULNA_UNROLL
      for (int r = 0; r < mr; ++r)
        xs[r] = words == 4 ? load_at(rows[r], offset) : load_front<4>(rows[r] + offset);
      add_rounds<0, words * Lanes::elements / 4 * per_element>(xs, weight, panel);
    }

   private:
    /// A round multiplies one vector of weights by one lane of every row.
    static constexpr int per_element = (nr + Lanes::span - 1) / Lanes::span;
    static constexpr int first_vector(int round) { return round % per_element * Lanes::span; }
    static constexpr int vectors(int round) {
      return first_vector(round) + Lanes::span <= nr ? Lanes::span : 1;
    }

    template <int round>
    ULNA_INLINE static I32 weight_for(const char* panel) {
      constexpr Size offset =
          (round / per_element * nr + first_vector(round)) * weight_size * 4 / Lanes::elements;
      return Lanes::template weight<vectors(round)>(panel + offset);
    }

    template <int round, int rounds>
    ULNA_INLINE void add_rounds(const I32 (&xs)[mr], I32 weight, const char* panel) {
      I32 next{};
      if constexpr (round + 1 < rounds) next = weight_for<round + 1>(panel);
      ULNA_UNROLL
      for (int r = 0; r < mr; ++r) {
        Lanes::template add<round / per_element, vectors(round)>(
            &this->sums[r * Lanes::sums_for(nr) + Lanes::sums_for(first_vector(round))], xs[r], weight);
      }
      if constexpr (round + 1 < rounds) add_rounds<round + 1, rounds>(xs, next, panel);
    }
  };
};

/// i8mm multiplies 8 bytes of two rows by those of two columns. Pairing the rows takes a vector instruction
/// too, so tiles are wide rather than tall.
struct ByMatrices {
  static constexpr PanelFormat format{6, 6, 8};
  static constexpr Size weight_size = vector_size;
  static constexpr int largest_mr(int nr) { return nr > 4 ? 4 : nr == 4 ? 6 : 8; }

  template <typename Epilogue, int mr, int nr>
  struct Tile {
    static constexpr Size step_words = 2;
    static constexpr Size turn_words = 4;

    ULNA_INLINE void start(const GemmArgs& args, Size first_row) {
      I32 sums[mr * nr];
      Epilogue::template start<nr>(sums, args, first_row);
      ULNA_UNROLL
      for (int i = 0; i < 2 * pairs * nr; ++i) {
        const int upper = i / nr / 2 * 2;
        const int v = i % nr;
        squares_[i] = zip_halves(i / nr % 2, sums[upper * nr + v], sums[lower_of(upper) * nr + v]);
      }
    }

    ULNA_INLINE void finish(const GemmArgs& args, Size first_row) {
      I32 sums[mr * nr];
      ULNA_UNROLL
      for (int i = 0; i < mr * nr; ++i) {
        const int first = i / nr / 2 * 2 * nr + i % nr;
        sums[i] = zip_halves(i / nr % 2, squares_[first], squares_[first + nr]);
      }
      Epilogue::template finish<nr>(sums, args, first_row);
    }

    template <Size words>
    ULNA_INLINE void add(const char* const (&rows)[mr], Size offset, const char* panel) {
      ULNA_UNROLL
      for (Size step = 0; step < words / 2; ++step, offset += 8) {
        I32 xs[pairs];
        ULNA_UNROLL
        for (int p = 0; p < pairs; ++p)
          xs[p] = zip_halves(0, load_front<8>(rows[2 * p] + offset),
                             load_front<8>(rows[lower_of(2 * p)] + offset));
        ULNA_UNROLL
        for (int half = 0; half < 2; ++half, panel += nr * vector_size) {
          // An in-order core stalls whenever it turns from products to loads, so those go in batches.
          I32 weights[nr];
          ULNA_UNROLL
          for (Size i = 0; i < nr; ++i)
            asm volatile("ldr %q0, %1"
                         : "=w"(weights[i])
                         : "m"(*reinterpret_cast<const I32*>(panel + i * vector_size)));
          ULNA_UNROLL
          for (int i = 0; i < nr * pairs; ++i) {
            const int round = half * nr + i / pairs;
            asm volatile("smmla %0.4s, %1.16b, %2.16b"
                         : "+w"(squares_[(2 * (i % pairs) + round % 2) * nr + round / 2])
                         : "w"(xs[i % pairs]), "w"(weights[i / pairs]));
          }
        }
      }
    }

   private:
    static constexpr int pairs = (mr + 1) / 2;
    /// An odd row is paired with itself.
    static constexpr int lower_of(int upper) { return upper + 1 < mr ? upper + 1 : upper; }

    /// One half of each. This takes two rows to squares of 2x2 sums, and back.
    ULNA_INLINE static I32 zip_halves(int half, I32 a, I32 b) {
      return as<I32>(half == 0 ? vzip1q_s64(as<int64x2_t>(a), as<int64x2_t>(b))
                               : vzip2q_s64(as<int64x2_t>(a), as<int64x2_t>(b)));
    }

    /// For each pair of rows: the left square of each vector of columns, and then the right.
    I32 squares_[2 * pairs * nr];
  };
};

using FloatTiles = ByLane<FloatLanes>;
using PairTiles = ByLane<ShortLanes>;
using NarrowPairTiles = ByLane<NarrowShortLanes>;

#ifdef __ARM_FEATURE_MATMUL_INT8
using QuadTiles = ByMatrices;
#define ULNA_BF16_TILES ByLane<Bf16Lanes>
#else
using QuadTiles = ByLane<QuadLanes>;
#endif
#ifdef __ARM_FEATURE_FP16_VECTOR_ARITHMETIC
#define ULNA_F16_TILES ByLane<F16Lanes, HalfSums>
#endif

}  // namespace ulna::cpu::ULNA_ISA
