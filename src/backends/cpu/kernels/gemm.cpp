// The register-tiled matrix product behind convolution, matmul and attention. A tile is `height` rows by
// `width` vectors of sums; each step broadcasts one word of every row against one row of the panel.
#include "backends/cpu/kernels/vector.h"

namespace ulna::cpu::ULNA_ISA {
namespace {

constexpr int panel_vectors = registers / 8;
constexpr Size cache_line = 64;

/// As many rows as the registers left by the operands allow. Past 8, x86 runs out of registers for row
/// pointers.
template <typename Products>
constexpr int tallest_tile(int width) {
  constexpr int operand = sizeof(Products::weight(typename Products::Sum{})) / vector_size;
  constexpr int temporaries = operand > 1 ? 2 : 0;
  const int rows = (registers - (width + 1) * operand - temporaries) / width;
  return rows < 8 ? rows : 8;
}

/// How far the product has come.
struct Cursor {
  const char* input;
  Size until_wrap;
  Size row;
  const char* upcoming;
  Size upcoming_step;
};

/// Loads and stores the vectors of a row of words, of which the last may be short.
template <int width>
class RowOfWords {
 public:
  ULNA_INLINE explicit RowOfWords(Size columns) : last_(columns * 4 - Size{width - 1} * vector_size) {}

  ULNA_INLINE F32 read(const void* row, Size v) const {
    return v + 1 < width ? load<F32>(at(row, v * vector_size)) : last_.load<F32>(at(row, v * vector_size));
  }
  ULNA_INLINE void write(void* row, Size v, F32 value) const {
    v + 1 < width ? store(at(row, v * vector_size), value) : last_.store(at(row, v * vector_size), value);
  }

 private:
  Part last_;
};

template <int height, int width>
ULNA_INLINE void store_floats(F32 (&values)[height][width], const GemmArgs& args, Size first_row) {
  const RowOfWords<width> words(args.columns);
  const FloatRange range = args.real.range;
  ULNA_UNROLL
  for (auto& row : values) {
    ULNA_UNROLL
    for (F32& value : row) value = clamp(value, range);
  }
  if (args.residual.data != nullptr) {
    const FloatRange residual_range = args.real.residual_range;
    ULNA_UNROLL
    for (Size r = 0; r < height; ++r) {
      const char* residual = at(args.residual.data, (first_row + r) * args.residual.stride);
      ULNA_UNROLL
      for (Size v = 0; v < width; ++v)
        values[r][v] = clamp(values[r][v] + words.read(residual, v), residual_range);
    }
  }
  const MutableRows output = args.output;
  ULNA_UNROLL
  for (Size r = 0; r < height; ++r) {
    ULNA_UNROLL
    for (Size v = 0; v < width; ++v)
      words.write(at(output.data, (first_row + r) * output.stride), v, values[r][v]);
  }
}

template <typename Sum, int height, int width>
ULNA_INLINE void start_from_bias(Sum (&sums)[height][width], const void* bias) {
  ULNA_UNROLL
  for (Size v = 0; v < width; ++v) {
    const Sum first = bias != nullptr ? load<Sum>(at(bias, v * vector_size)) : Sum{};
    ULNA_UNROLL
    for (auto& row : sums) row[v] = first;
  }
}

struct Floats : FloatProducts {
  template <int height, int width>
  ULNA_INLINE static void start(F32 (&sums)[height][width], const GemmArgs& args, Size first_row) {
    if (!args.real.accumulate) return start_from_bias(sums, args.bias);
    const RowOfWords<width> words(args.columns);
    ULNA_UNROLL
    for (Size r = 0; r < height; ++r) {
      ULNA_UNROLL
      for (Size v = 0; v < width; ++v)
        sums[r][v] = words.read(at(args.output.data, (first_row + r) * args.output.stride), v);
    }
  }

  template <int height, int width>
  ULNA_INLINE static void finish(F32 (&sums)[height][width], const GemmArgs& args, Size first_row) {
    store_floats(sums, args, first_row);
  }
};

struct FromBytes : ByteProducts {
  template <int height, int width>
  ULNA_INLINE static void start(I32 (&sums)[height][width], const GemmArgs& args, Size first_row) {
    start_from_bias(sums, args.bias);
    if (args.integer.row_terms == nullptr) return;
    ULNA_UNROLL
    for (Size r = 0; r < height; ++r) {
      const I32 row_term = splat(args.integer.row_terms[first_row + r]);
      ULNA_UNROLL
      for (Size v = 0; v < width; ++v) {
        sums[r][v] = wrapping_add(
            sums[r][v], wrapping_multiply(row_term, load<I32>(args.integer.column_terms + v * lanes)));
      }
    }
  }
};

struct BytesToWords : FromBytes {
  template <int height, int width>
  ULNA_INLINE static void finish(I32 (&sums)[height][width], const GemmArgs& args, Size first_row) {
    const auto& integer = args.integer;
    if (integer.multipliers == nullptr) {
      const RowOfWords<width> words(args.columns);
      ULNA_UNROLL
      for (Size r = 0; r < height; ++r) {
        ULNA_UNROLL
        for (Size v = 0; v < width; ++v)
          words.write(at(args.output.data, (first_row + r) * args.output.stride), v, as<F32>(sums[r][v]));
      }
      return;
    }
    F32 values[height][width];
    ULNA_UNROLL
    for (Size r = 0; r < height; ++r) {
      ULNA_UNROLL
      for (Size v = 0; v < width; ++v)
        values[r][v] = to_float(sums[r][v]) * load<F32>(integer.multipliers + v * lanes);
    }
    if (integer.row_multipliers != nullptr) {
      ULNA_UNROLL
      for (Size r = 0; r < height; ++r) {
        ULNA_UNROLL
        for (Size v = 0; v < width; ++v) {
          values[r][v] = fma(values[r][v], splat(integer.row_multipliers[first_row + r]),
                             load<F32>(integer.real_bias + v * lanes));
        }
      }
    }
    store_floats(values, args, first_row);
  }
};

struct BytesToBytes : FromBytes {
  /// Narrowing takes four vectors, so a narrower tile repeats its last.
  template <int width>
  ULNA_INLINE static void store_row(void* output, Part part, const I32 (&steps)[width], const auto& finish) {
    constexpr int last = width - 1;
    const I32 four[4] = {steps[0], steps[last < 1 ? last : 1], steps[last < 2 ? last : 2], steps[last]};
    if constexpr (width == 1) {
      store_quarter(output, finish(four), 0, part);
    } else {
      part.store(output, finish(four));
    }
  }

  template <int height, int width>
  ULNA_INLINE static void finish(I32 (&sums)[height][width], const GemmArgs& args, Size first_row) {
    const Requantizer requantizer(args.integer.range);
    ULNA_UNROLL
    for (Size v = 0; v < width; ++v) {
      const auto multiplier = load<F32>(args.integer.multipliers + v * lanes);
      ULNA_UNROLL
      for (auto& row : sums) row[v] = requantizer.steps(row[v], multiplier);
    }
    const Part part(args.columns);
    const Size stride = args.output.stride;
    char* output = at(args.output.data, first_row * stride);
    if (args.residual.data == nullptr) {
      ULNA_UNROLL
      for (Size r = 0; r < height; ++r) {
        store_row(output + r * stride, part, sums[r],
                  [&](const I32(&four)[4]) { return requantizer.finish(four); });
      }
      return;
    }
    const ByteSum sum = args.integer.residual_sum;
    const Requantizer sum_requantizer(sum.range);
    const I32 fewest_steps = splat(args.integer.range.low - args.integer.range.zero_point);
    const Part last(args.columns - Size{width - 1} * lanes);
    const Rows residuals = args.residual;
    ULNA_UNROLL
    for (Size r = 0; r < height; ++r) {
      ULNA_UNROLL
      for (Size v = 0; v < width; ++v) {
        const char* residual = at(residuals.data, (first_row + r) * residuals.stride + v * lanes);
        const I32 steps = sums[r][v] > fewest_steps ? sums[r][v] : fewest_steps;
        sums[r][v] = scaled_sum(sum, steps, v + 1 < width ? widen(residual) : widen(residual, last));
      }
      store_row(output + r * stride, part, sums[r],
                [&](const I32(&four)[4]) { return sum_requantizer.clamp_and_finish(four); });
    }
  }
};

template <typename Kind, int height, int width>
ULNA_INLINE void multiply_tile(const GemmArgs& args, Cursor& cursor) {
  using Sum = typename Kind::Sum;
  const GemmRows& input = args.input;
  const char* rows[height];
  ULNA_UNROLL
  for (const char*& row : rows) {
    row = cursor.input;
    cursor.input += input.step;
    if (--cursor.until_wrap == 0) {
      cursor.input += input.wrap_step;
      cursor.until_wrap = input.wrap_every;
    }
  }

  Sum sums[height][width];
  Kind::start(sums, args, cursor.row);
  const char* panel = at(args.panel, 0);
  const char* upcoming = cursor.upcoming;
  const Size upcoming_step = cursor.upcoming_step;
  Size segment = 0;
  do {
    Size offset = input.segment_offsets[segment];
    const Size end = offset + input.segment_words * 4;
    do {
      decltype(Kind::weight(typename Kind::Sum{})) weights[width];
      ULNA_UNROLL
      for (Size v = 0; v < width; ++v) weights[v] = Kind::weight(load<Sum>(panel + v * vector_size));
      panel += Size{width} * vector_size;
      // A tile one vector wide has no load to spare.
      if constexpr (width > 1) {
        __builtin_prefetch(upcoming, 0, 2);
        upcoming += upcoming_step;
      }
      ULNA_UNROLL
      for (Size r = 0; r < height; ++r) {
        const auto x = Kind::activation(splat(load<typename Kind::Word>(rows[r] + offset)));
        ULNA_UNROLL
        for (Size v = 0; v < width; ++v) sums[r][v] = Kind::add(sums[r][v], x, weights[v]);
      }
    } while ((offset += 4) != end);
  } while (++segment != input.segments);
  cursor.upcoming = upcoming;
  Kind::finish(sums, args, cursor.row);
  cursor.row += height;
}

template <typename Kind, int height, int width>
[[gnu::noinline]] void multiply_tiles(const GemmArgs& args, Cursor& progress, Size count) {
  Cursor cursor = progress;
  for (; count > 0; --count) multiply_tile<Kind, height, width>(args, cursor);
  progress = cursor;
}

template <typename Kind, int width, int... shorter>
ULNA_INLINE void multiply_rows(const GemmArgs& args, Indices<shorter...>) {
  static constexpr void (*by_height[])(const GemmArgs&, Cursor&,
                                       Size) = {multiply_tiles<Kind, shorter + 1, width>...};
  constexpr Size tallest = sizeof...(shorter);
  // Tiles of nearly equal height, since a very short one cannot hide the latency of its sums.
  const Size tiles = (args.rows + tallest - 1) / tallest;
  const Size height = args.rows / tiles;
  const Size taller = args.rows % tiles;
  const Size steps = tiles * args.input.segments * args.input.segment_words;
  Cursor cursor{at(args.input.data, 0), args.input.until_wrap, 0, at(args.upcoming, 0),
                smaller((args.upcoming_size + steps - 1) / steps, cache_line)};
  if (taller > 0) by_height[height](args, cursor, taller);
  by_height[height - 1](args, cursor, tiles - taller);
}

template <typename Kind, int width>
void gemm(const GemmArgs& args) {
  multiply_rows<Kind, width>(args, indices<tallest_tile<Kind>(width)>());
}

template <int... i>
void install_widths(Kernels& kernels, Indices<i...>) {
  (install<gemm<Floats, i + 1>>(kernels.gemm_floats[i], "gemm f32"), ...);
  (install<gemm<BytesToBytes, i + 1>>(kernels.gemm_bytes[i], "gemm i8"), ...);
  (install<gemm<BytesToWords, i + 1>>(kernels.gemm_bytes_to_words[i], "gemm i8 to f32"), ...);
}

}  // namespace

void install_gemm(Kernels& kernels) {
  kernels.panel_vectors = panel_vectors;
  install_widths(kernels, indices<panel_vectors>());
}

}  // namespace ulna::cpu::ULNA_ISA
