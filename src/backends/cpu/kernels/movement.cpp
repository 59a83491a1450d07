// Kernels that mostly move elements: transposing and resizing.
#include "backends/cpu/kernels/vector.h"

namespace ulna::cpu::ULNA_ISA {
namespace {

/// Zipping the upper half of the rows with the lower, log2(lanes) times, is a transpose.
ULNA_INLINE void transpose_square(F32 (&rows)[lanes]) {
  ULNA_UNROLL
  for (int round = 1; round < lanes; round *= 2) {
    F32 zipped[lanes];
    ULNA_UNROLL
    for (Size i = 0; i < lanes / 2; ++i) {
      zipped[2 * i] = zip_lanes<0>(rows[i], rows[i + lanes / 2], indices<lanes>());
      zipped[2 * i + 1] = zip_lanes<1>(rows[i], rows[i + lanes / 2], indices<lanes>());
    }
    ULNA_UNROLL
    for (Size i = 0; i < lanes; ++i) rows[i] = zipped[i];
  }
}

void transpose(const TransposeArgs& shared) {
  const TransposeArgs args = shared;
  for (Size column = 0; column < args.columns; column += lanes) {
    const Size columns = smaller(args.columns - column, lanes);
    const Part input_part(columns * 4);
    for (Size row = 0; row < args.rows; row += lanes) {
      const Size rows = smaller(args.rows - row, lanes);
      const Part output_part(rows * 4);
      F32 square[lanes];
      ULNA_UNROLL
      for (Size i = 0; i < lanes; ++i) {
        square[i] =
            i < rows ? input_part.load<F32>(at(args.input.data, (row + i) * args.input.stride + column * 4))
                     : F32{};
      }
      transpose_square(square);
      ULNA_UNROLL
      for (Size i = 0; i < lanes; ++i) {
        if (i < columns)
          output_part.store(at(args.output.data, (column + i) * args.output.stride + row * 4), square[i]);
      }
    }
  }
}

struct BlendedFloats {
  using Sum = F32;
  using Weight = float;
  static constexpr Size element = 4;
  ULNA_INLINE static F32 read(const char* input, Size count) { return Part(count * 4).load<F32>(input); }
  ULNA_INLINE static void write(char* output, Size count, F32 value, int) {
    Part(count * 4).store(output, value);
  }
};

struct BlendedBytes {
  using Sum = I32;
  using Weight = std::int32_t;
  static constexpr Size element = 1;
  ULNA_INLINE static I32 read(const char* input, Size count) { return widen(input, Part(count)); }
  ULNA_INLINE static void write(char* output, Size count, I32 value, int weight_bits) {
    const I32 rounded = (value + (1 << (2 * weight_bits - 1))) >> (2 * weight_bits);
    store_quarter(output, narrow({rounded, rounded, rounded, rounded}, 0), 0, Part(count));
  }
};

template <typename Kind>
void blend(const BlendArgs& shared) {
  using Sum = typename Kind::Sum;
  using Weight = typename Kind::Weight;
  const BlendArgs args = shared;
  const Size count = args.input_width * args.channels;
  const Sum upper_weight = splat(static_cast<const Weight*>(args.row_weights)[0]);
  const Sum lower_weight = splat(static_cast<const Weight*>(args.row_weights)[1]);
  for (Size i = 0; i < count; i += lanes) {
    const auto read = [&](int row) {
      return Kind::read(at(args.rows[row], i * Kind::element), smaller(count - i, lanes));
    };
    store(at(args.scratch, i * 4), read(0) * upper_weight + read(1) * lower_weight);
  }
  store(at(args.scratch, count * 4), Sum{});

  const auto* weights = static_cast<const Weight*>(args.weights);
  for (Size x = 0; x < args.width; ++x) {
    const char* left = at(args.scratch, args.sources[2 * x] * args.channels * 4);
    const char* right = at(args.scratch, args.sources[2 * x + 1] * args.channels * 4);
    const Sum left_weight = splat(weights[2 * x]);
    const Sum right_weight = splat(weights[2 * x + 1]);
    for (Size i = 0; i < args.channels; i += lanes) {
      Kind::write(at(args.output, (x * args.channels + i) * Kind::element), smaller(args.channels - i, lanes),
                  load<Sum>(left + i * 4) * left_weight + load<Sum>(right + i * 4) * right_weight,
                  args.weight_bits);
    }
  }
}

}  // namespace

void install_movement(Kernels& kernels) {
  install<transpose>(kernels.transpose, "transpose");
  install<blend<BlendedFloats>>(kernels.blend_floats, "resize f32");
  install<blend<BlendedBytes>>(kernels.blend_bytes, "resize i8");
}

}  // namespace ulna::cpu::ULNA_ISA
