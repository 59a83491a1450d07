// Depthwise convolution. A tile is a run of output pixels in one vector of channels, and loads each input
// pixel once for all the taps that fall on it. Bytes go through the same code as words of four rows, so that
// a 3x3 filter costs three dot products.
#include "backends/cpu/kernels/vector.h"

namespace ulna::cpu::ULNA_ISA {
namespace {

struct Floats : FloatProducts {
  static constexpr Size output_size = 4;

  template <int length>
  ULNA_INLINE static void finish(F32 (&sums)[length], const DepthwiseArgs& args, Size, Size channels,
                                 char* output, Size pixels) {
    const Part part(channels * 4);
    const FloatRange range = args.real_range;
    const Size stride = args.output_pixel_stride;
    ULNA_UNROLL
    for (Size p = 0; p < length; ++p) {
      if (p < pixels) part.store(output + p * stride, clamp(sums[p], range));
    }
  }
};

struct FourRows : ByteProducts {
  static constexpr Size output_size = 1;

  template <int length>
  ULNA_INLINE static void finish(I32 (&sums)[length], const DepthwiseArgs& args, Size channel, Size channels,
                                 char* output, Size pixels) {
    const Part part(channels);
    const Requantizer requantizer(args.byte_range);
    const auto multiplier = load<F32>(args.multipliers + channel);
    const Size stride = args.output_pixel_stride;
    ULNA_UNROLL
    for (int first = 0; first < length; first += 4) {
      I32 steps[4];
      ULNA_UNROLL
      for (int i = 0; i < 4; ++i)
        steps[i] = first + i < length ? requantizer.steps(sums[first + i], multiplier) : steps[0];
      const Bytes bytes = requantizer.finish(steps);
      ULNA_UNROLL
      for (int i = 0; i < 4; ++i) {
        if (first + i < length && first + i < pixels)
          store_quarter(output + (first + i) * stride, bytes, i, part);
      }
    }
  }
};

ULNA_INLINE bool is_within(Size index, Size count) {
  return static_cast<std::size_t>(index) < static_cast<std::size_t>(count);
}

/// Adds one row of a filter whose taps and stride are constants, and whose dilation is 1.
template <int taps, int stride>
struct FixedTaps {
  template <typename Kind, int length>
  ULNA_INLINE static void add(typename Kind::Sum (&sums)[length], const DepthwiseArgs& args, const char* row,
                              Size x, const char* filter, auto part) {
    using Sum = typename Kind::Sum;
    decltype(Kind::weight(typename Kind::Sum{})) weights[taps];
    ULNA_UNROLL
    for (Size t = 0; t < taps; ++t) weights[t] = Kind::weight(load<Sum>(filter + t * vector_size));
    const Size width = args.x.input;
    const Size step = args.input_pixel_stride;
    constexpr int columns = (length - 1) * stride + taps;
    const auto add_columns = [&](const auto& is_on_input) __attribute__((always_inline)) {
      Size offset = x * step;
      ULNA_UNROLL
      for (int column = 0; column < columns; ++column, offset += step) {
        if (!is_on_input(column)) continue;
        const auto value = Kind::activation(part.template load<Sum>(row + offset));
        ULNA_UNROLL
        for (int t = taps - 1; t >= 0; --t) {
          const int from_first = column - t;
          if (from_first >= 0 && from_first % stride == 0 && from_first / stride < length) {
            sums[from_first / stride] = Kind::add(sums[from_first / stride], value, weights[t]);
          }
        }
      }
    };
    // Usually only the columns that ordinary padding reaches can be missing.
    constexpr int margin = taps / 2;
    if (x + margin >= 0 && x + columns - margin <= width) {
      add_columns([&](int column) {
        return (column >= margin && column < columns - margin) || is_within(x + column, width);
      });
    } else {
      add_columns([&](int column) { return is_within(x + column, width); });
    }
  }
};

struct AnyTaps {
  template <typename Kind, int length>
  ULNA_INLINE static void add(typename Kind::Sum (&sums)[length], const DepthwiseArgs& args, const char* row,
                              Size x, const char* filter, auto part) {
    using Sum = typename Kind::Sum;
    const Sweep sweep = args.x;
    const Size step = args.input_pixel_stride;
    for (Size t = 0; t < sweep.taps; ++t, x += sweep.dilation) {
      const auto weight = Kind::weight(load<Sum>(filter + t * vector_size));
      ULNA_UNROLL
      for (Size p = 0; p < length; ++p) {
        const Size column = x + p * sweep.stride;
        if (!is_within(column, sweep.input)) continue;
        sums[p] = Kind::add(sums[p], Kind::activation(part.template load<Sum>(row + column * step)), weight);
      }
    }
  }
};

/// Channels from `first` to `end`, a vector at a time, so that the rows that a window spans stay in the L1
/// cache.
template <typename Kind, typename Taps, int length, bool whole>
[[gnu::noinline]] void convolve(const DepthwiseArgs& shared, Size first, Size end) {
  const DepthwiseArgs args = shared;  // A copy, which stores to the output cannot alias.
  const Size filter_row = args.x.taps * vector_size;
  for (Size channel = first; channel < end; channel += lanes) {
    const Size channels = whole ? lanes : smaller(end - channel, lanes);
    const Part part(channels * 4);
    const char* filters = at(args.weights, channel / lanes * args.passes * args.y.taps * filter_row);
    const auto bias = load<typename Kind::Sum>(at(args.bias, channel * 4));
    for (Size y = 0; y < args.y.outputs; ++y) {
      char* output = at(args.output.data, y * args.output.stride + channel * Kind::output_size);
      for (Size x = 0; x < args.x.outputs; x += length) {
        typename Kind::Sum sums[length];
        ULNA_UNROLL
        for (auto& sum : sums) sum = bias;
        const char* filter = filters;
        for (Size pass = 0; pass < args.passes; ++pass) {
          Size source = args.y.start + y * args.y.stride;
          for (Size t = 0; t < args.y.taps; ++t, source += args.y.dilation, filter += filter_row) {
            if (!is_within(source, args.y.input)) continue;
            const char* row =
                at(args.input.data, args.input_offset + source * args.input.stride + channel * 4);
            Taps::template add<Kind>(sums, args, row, args.x.start + x * args.x.stride, filter, part);
          }
        }
        Kind::finish(sums, args, channel, channels, output + x * args.output_pixel_stride,
                     args.x.outputs - x);
      }
    }
  }
}

template <typename Kind, typename Taps>
void convolve_in_best_tiles(const DepthwiseArgs& args) {
  const Size end = has_masks ? args.channels : args.channels / lanes * lanes;
  const auto tiled = [&](Size length) { return (args.x.outputs + length - 1) / length * length; };
  if (args.x.outputs <= 4) {
    convolve<Kind, Taps, 4, !has_masks>(args, 0, end);
  } else if (tiled(7) < tiled(8)) {
    convolve<Kind, Taps, 7, !has_masks>(args, 0, end);
  } else {
    convolve<Kind, Taps, 8, !has_masks>(args, 0, end);
  }
  if constexpr (!has_masks) convolve<Kind, AnyTaps, 4, false>(args, end, args.channels);
}

template <typename Kind>
void depthwise(const DepthwiseArgs& args) {
  const auto is = [&](Size taps, Size stride) {
    return args.x.taps == taps && args.x.stride == stride && args.x.dilation == 1;
  };
  if (is(3, 1)) return convolve_in_best_tiles<Kind, FixedTaps<3, 1>>(args);
  if (is(3, 2)) return convolve_in_best_tiles<Kind, FixedTaps<3, 2>>(args);
  if (is(5, 1)) return convolve_in_best_tiles<Kind, FixedTaps<5, 1>>(args);
  if (is(5, 2)) return convolve_in_best_tiles<Kind, FixedTaps<5, 2>>(args);
  convolve_in_best_tiles<Kind, AnyTaps>(args);
}

void interleave_rows(const InterleaveArgs& shared) {
  const InterleaveArgs args = shared;
  for_each_vector(args.count, [&](Size offset, auto part) {
    Bytes rows[4];
    ULNA_UNROLL
    for (int i = 0; i < 4; ++i) rows[i] = part.template load<Bytes>(at(args.rows[i], offset));
    I32 words[4];
    interleave(rows, words);
    ULNA_UNROLL
    for (Size i = 0; i < 4; ++i) {
      const Size first = offset + i * lanes;
      if (offset + vector_size <= args.count) {
        store(at(args.output, first * 4), words[i]);
      } else if (first < args.count) {
        Part(smaller(args.count - first, lanes) * 4).store(at(args.output, first * 4), words[i]);
      }
    }
  });
}

}  // namespace

void install_depthwise(Kernels& kernels) {
  install<depthwise<Floats>>(kernels.depthwise_floats, "depthwise f32");
  install<depthwise<FourRows>>(kernels.depthwise_bytes, "depthwise i8");
  install<interleave_rows>(kernels.interleave, "interleave");
}

}  // namespace ulna::cpu::ULNA_ISA
