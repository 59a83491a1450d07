// Depthwise convolution. A tile is a run of output pixels in one vector of channels, and loads each input
// pixel once for all the taps that fall on it. Integers go through the same code as words of several rows, so
// that a 3x3 filter costs three dot products of quads.
#include "backends/cpu/kernels/vector.h"

namespace ulna::cpu::ULNA_ISA {
namespace {

struct Floats : FloatProducts {
  static constexpr bool is_padded = false;
  static constexpr Size output_size = 4;

  template <int length>
  ULNA_INLINE static void finish(F32 (&sums)[length], const DepthwiseArgs& args, Size, Size channels,
                                 MutableRows output) {
    clamp_all(sums, args.real_range);
    char* pixel = at(output.data, 0);
    ULNA_UNROLL
    for (const F32 sum : sums) {
      Part(channels * 4).store(pixel, sum);
      hide(pixel += output.stride);
    }
  }
};

template <typename Products>
struct ToBytes : Products {
  static constexpr bool is_padded = true;
  static constexpr Size output_size = 1;

  template <int length>
  ULNA_INLINE static void finish(I32 (&sums)[length], const DepthwiseArgs& args, Size channel, Size channels,
                                 MutableRows output) {
    const Requantizer requantizer(args.byte_range);
    const auto multiplier = load<F32>(args.multipliers + channel);
    ULNA_UNROLL
    for (I32& sum : sums) sum = requantizer.steps(sum, multiplier);
    store_bytes<1>(sums, requantizer, output, channels);
  }
};

struct ToSums : PairProducts {
  static constexpr bool is_padded = true;
  static constexpr Size output_size = 4;

  template <int length>
  ULNA_INLINE static void finish(I32 (&sums)[length], const DepthwiseArgs&, Size, Size, MutableRows output) {
    ULNA_UNROLL
    for (Size p = 0; p < length; ++p) store(at(output.data, p * output.stride), sums[p]);
  }
};

/// A run of output pixels, and the inputs under it.
struct Run {
  Size first_output;
  Size output_step;
  Size first_input;
  Size input_step;
  /// Which of its inputs, counted in steps, are not padding.
  Size first_present;
  Size end_present;

  ULNA_INLINE bool has(Size column) const { return column >= first_present && column < end_present; }
};

/// Adds one row of a filter whose taps and stride, in the run's steps, are constants.
template <int taps, int stride>
struct FixedTaps {
  template <typename Kind, int length>
  ULNA_INLINE static void add(typename Kind::Sum (&sums)[length], const DepthwiseArgs& args, const Run& run,
                              const char* pixel, const char* filter, auto part) {
    decltype(Kind::weight(filter)) weights[taps];
    ULNA_UNROLL
    for (Size t = 0; t < taps; ++t) weights[t] = Kind::weight(filter + t * vector_size);
    const Size step = run.input_step * args.input_pixel_stride;
    constexpr int columns = (length - 1) * stride + taps;
    // `suits` has seen that only the columns that ordinary padding reaches can be missing.
    constexpr int margin = Kind::is_padded ? 0 : taps / 2;
    const auto for_each_column = [&](const auto& visit) {
      ULNA_UNROLL
      for (int column = 0; column < columns; ++column) {
        if (column > 0 && column % 3 == 0) hide(pixel += 3 * step);
        if (column < margin ? column >= run.first_present
                            : column < columns - margin || column < run.end_present)
          visit(column, Kind::activation(part.template load<typename Kind::Sum>(pixel + column % 3 * step)));
      }
    };
    using Value = decltype(Kind::activation(typename Kind::Sum{}));
    if constexpr (registers >= 32 && columns + taps + length < registers &&
                  __is_same(Value, typename Kind::Sum)) {
      // With all the inputs in registers, no product waits for a load or for the one before it.
      Value values[columns] = {};
      for_each_column([&](int column, Value value) { values[column] = value; });
      ULNA_UNROLL
      for (int t = 0; t < taps; ++t) {
        ULNA_UNROLL
        for (int p = 0; p < length; ++p) sums[p] = Kind::add(sums[p], values[p * stride + t], weights[t]);
      }
    } else {
      for_each_column([&](int column, Value value) {
        ULNA_UNROLL
        for (int t = taps - 1; t >= 0; --t) {
          const int from_first = column - t;
          if (from_first >= 0 && from_first % stride == 0 && from_first / stride < length)
            sums[from_first / stride] = Kind::add(sums[from_first / stride], value, weights[t]);
        }
      });
    }
  }

  static bool suits(const Sweep& x) {
    const Size after = x.start + (x.outputs - 1) * x.stride + (x.taps - 1) * x.dilation + 1 - x.input;
    const Size margin = taps / 2 * x.dilation;
    return x.taps == taps && x.stride == stride && (stride == 1 || x.dilation == 1) && -x.start <= margin &&
           after <= margin;
  }
};

struct AnyTaps {
  template <typename Kind, int length>
  ULNA_INLINE static void add(typename Kind::Sum (&sums)[length], const DepthwiseArgs& args, const Run& run,
                              const char* pixel, const char* filter, auto part) {
    for (Size t = 0; t < args.x.taps; ++t) {
      const auto weight = Kind::weight(filter + t * vector_size);
      ULNA_UNROLL
      for (Size p = 0; p < length; ++p) {
        const Size column = t * args.x.dilation + p * args.x.stride;
        if (!Kind::is_padded && !run.has(column)) continue;
        const auto value = part.template load<typename Kind::Sum>(pixel + column * args.input_pixel_stride);
        sums[p] = Kind::add(sums[p], Kind::activation(value), weight);
      }
    }
  }
};

template <typename Kind, typename Taps, int length>
ULNA_INLINE void convolve_tile(const DepthwiseArgs& args, const Run& run, Size channel, Size channels,
                               const char* filter) {
  typename Kind::Sum sums[length];
  ULNA_UNROLL
  for (auto& sum : sums) sum = load<typename Kind::Sum>(at(args.bias, channel * 4));
  const Size offset = args.input_offset + run.first_input * args.input_pixel_stride + channel * 4;
  const Part part(Kind::is_padded ? vector_size : channels * 4);
  for (Size row = 0; row < args.row_count; ++row, filter += args.x.taps * vector_size)
    Taps::template add<Kind>(sums, args, run, at(args.rows[row], offset), filter, part);
  Kind::finish(sums, args, channel, channels,
               {at(args.output, run.first_output * args.output_pixel_stride + channel * Kind::output_size),
                run.output_step * args.output_pixel_stride});
}

/// Covers `count` outputs, `step` apart, with runs of `length`. The last may overlap the one before.
template <typename Kind, typename Taps, int length>
[[gnu::noinline, gnu::flatten]] void convolve_runs(const DepthwiseArgs& shared, Size first, Size count,
                                                   Size step) {
  const DepthwiseArgs args = shared;  // A copy, which stores to the output cannot alias.
  const auto steps_to = [&](Size distance) { return step == 1 ? distance : (distance + step - 1) / step; };
  for (Size done = 0; done < count; done += length) {
    const Size output = first + smaller(done, count - length) * step;
    const Size input = args.x.start + output * args.x.stride;
    const Run run{output, step, input, step, steps_to(-input), steps_to(args.x.input - input)};
    const char* filter = at(args.weights, 0);
    Size channel = 0;
    for (; channel + lanes <= args.channels; channel += lanes, filter += args.filter_size)
      convolve_tile<Kind, Taps, length>(args, run, channel, lanes, filter);
    if (channel < args.channels)
      convolve_tile<Kind, Taps, length>(args, run, channel, args.channels - channel, filter);
  }
}

/// Long runs load least for each product. A few outputs that they leave over go in short ones.
template <typename Kind, typename Taps>
void convolve_in_best_runs(const DepthwiseArgs& args, Size first, Size count, Size step) {
  const bool by_sevens = count % 8 != 0 && count % 7 == 0;
  if (by_sevens) return convolve_runs<Kind, Taps, 7>(args, first, count, step);
  const Size rest = count < 8 || count % 8 <= 4 ? count % 8 : 0;
  if (count > rest) convolve_runs<Kind, Taps, 8>(args, first, count - rest, step);
  if (rest == 0) return;
  if (rest == 1 || count < 4)
    return convolve_runs<Kind, Taps, 1>(args, first + (count - rest) * step, rest, step);
  convolve_runs<Kind, Taps, 4>(args, first + (count - larger(rest, 4)) * step, larger(rest, 4), step);
}

template <typename Kind>
void convolve_any(const DepthwiseArgs& args) {
  (args.x.outputs < 4 ? convolve_runs<Kind, AnyTaps, 1> : convolve_runs<Kind, AnyTaps, 4>)(args, 0,
                                                                                           args.x.outputs, 1);
}

/// Outputs that are a dilation apart share their inputs, as neighbours do without one.
template <typename Kind, typename Taps>
bool try_convolve(const DepthwiseArgs& args) {
  if (!Taps::suits(args.x)) return false;
  const Size step = args.x.dilation;
  for (Size first = 0; first < smaller(step, args.x.outputs); ++first)
    convolve_in_best_runs<Kind, Taps>(
        args, first, step == 1 ? args.x.outputs : (args.x.outputs - first + step - 1) / step, step);
  return true;
}

template <typename Kind>
void depthwise(const DepthwiseArgs& args) {
  const bool is_done = try_convolve<Kind, FixedTaps<3, 1>>(args) ||
                       try_convolve<Kind, FixedTaps<3, 2>>(args) ||
                       try_convolve<Kind, FixedTaps<5, 1>>(args) || try_convolve<Kind, FixedTaps<5, 2>>(args);
  if (!is_done) convolve_any<Kind>(args);
}

/// Calls `to_words(read, words)` for each vector of the rows, where `read(i)` gives that of row i.
template <typename Vector>
ULNA_INLINE void interleave_rows(const InterleaveArgs& shared, const auto& to_words) {
  const InterleaveArgs args = shared;
  constexpr Size element = sizeof(Vector{}[0]);
  for_each_vector_again(args.count * element, [&](Size offset, auto part) {
    I32 words[4 / element];
    to_words([&](int i) { return part.template load<Vector>(at(args.rows[i], offset)); }, words);
    ULNA_UNROLL
    for (Size i = 0; i < 4 / element; ++i) {
      const Size first = offset / element + i * lanes;
      if (__is_same(decltype(part), Whole)) {
        store(at(args.output, first * 4), words[i]);
      } else if (first < args.count) {
        Part(smaller(args.count - first, lanes) * 4).store(at(args.output, first * 4), words[i]);
      }
    }
  });
}

[[gnu::flatten, maybe_unused]] void interleave_quads(const InterleaveArgs& args) {
  interleave_rows<Bytes>(args, [](const auto& read, I32(&words)[4]) {
    interleave({read(0), read(1), read(2), read(3)}, words);
  });
}

[[gnu::flatten]] void interleave_pairs(const InterleaveArgs& args) {
  interleave_rows<Bytes>(args, [](const auto& read, I32(&words)[4]) {
    const auto high_bytes = [](Bytes x) { return signed_bytes ? x >> 7 : Bytes{}; };
    interleave({read(0), high_bytes(read(0)), read(1), high_bytes(read(1))}, words);
  });
}

[[gnu::flatten]] void interleave_shorts(const InterleaveArgs& args) {
  interleave_rows<I16>(args, [](const auto& read, I32(&words)[2]) {
    words[0] = as<I32>(zip_lanes<0>(read(0), read(1), indices<2 * lanes>()));
    words[1] = as<I32>(zip_lanes<1>(read(0), read(1), indices<2 * lanes>()));
  });
}

}  // namespace

void install_depthwise(Kernels& kernels) {
  install<depthwise<Floats>>(kernels.depthwise_floats, "depthwise f32");
  if constexpr (!dot_saturates) {
    install<depthwise<ToBytes<QuadProducts>>>(kernels.depthwise_quads, "depthwise i8");
    install<interleave_quads>(kernels.interleave_quads, "interleave");
  }
  install<depthwise<ToBytes<PairProducts>>>(kernels.depthwise_pairs, "depthwise i16");
  install<interleave_pairs>(kernels.interleave_pairs, "interleave");
  install<convolve_any<ToSums>>(kernels.depthwise_sums, "depthwise i16");
  install<interleave_shorts>(kernels.interleave_shorts, "interleave");
}

}  // namespace ulna::cpu::ULNA_ISA
