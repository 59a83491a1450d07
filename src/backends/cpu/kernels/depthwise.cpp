// Depthwise convolution. A tile is a run of output pixels in one vector of channels, and loads each input
// pixel once for all the taps that fall on it. Integers go through the same code as words of several rows, so
// that a 3x3 filter costs three dot products of quads. Groups of floats that are too narrow to fill a vector
// use it too.
#include "backends/cpu/kernels/vector.h"

namespace ulna::cpu::ULNA_ISA {
namespace {

/// An in-order core can issue a load and a product at once, if the loads run a little ahead. Where a product
/// takes several instructions, the compiler orders those best if all the loads come first.
#ifdef ULNA_NEON
constexpr bool interleaves_loads = true;
#else
constexpr bool interleaves_loads = false;
#endif

/// Reads a row's pixels in order, without an instruction for each address.
class Columns {
 public:
  ULNA_INLINE Columns(const char* first, Size step) : pixel_(first), step_(step) {}

#ifdef ULNA_NEON
  // There are registers enough for the offset of every column.
  ULNA_INLINE void move_to(int) {}
  ULNA_INLINE I32 load(int column, Part part) const {
    return part.size() == vector_size ? load_at(pixel_, column * step_)
                                      : part.load<I32>(pixel_ + column * step_);
  }
#else
  // An address may add the step once or twice.
  ULNA_INLINE void move_to(int column) {
    if (column > 0 && column % 3 == 0) hide(pixel_ += 3 * step_);
  }
  ULNA_INLINE I32 load(int column, Part part) const { return part.load<I32>(pixel_ + column % 3 * step_); }
#endif

 private:
  const char* pixel_;
  Size step_;
};

/// How a tile reads one vector of channels, where each has an input of its own.
template <typename Products, bool is_padded>
class OwnInputs {
 public:
  ULNA_INLINE OwnInputs(const DepthwiseArgs&, Size channel, Size channels)
      : offset_(channel * 4), part_(is_padded ? vector_size : channels * 4) {}

  /// How many input channels each output sums. `select` chooses the one that the next reads give.
  static constexpr Size count() { return 1; }
  ULNA_INLINE void select(Size) {}
  ULNA_INLINE auto operator()(const Columns& columns, int column) const {
    return Products::activation(as<typename Products::Sum>(columns.load(column, part_)));
  }
  /// The bytes from a pixel's start to what is read of it.
  ULNA_INLINE Size offset() const { return offset_; }

 private:
  Size offset_;
  Part part_;
};

/// The same for several groups in a vector. Each lane takes one input of its group at a time.
class GroupInputs {
 public:
  ULNA_INLINE GroupInputs(const DepthwiseArgs& args, Size channel, Size channels)
      : count_(args.group_inputs),
        shift_(__builtin_ctzll(args.group_outputs)),
        offset_((channel >> shift_) * count_ * 4),
        part_((channels >> shift_) * count_ * 4),
        firsts_((lane_numbers() >> shift_) * static_cast<std::int32_t>(count_)) {}

  ULNA_INLINE Size count() const { return count_; }
  ULNA_INLINE void select(Size input) { sources_ = firsts_ + static_cast<std::int32_t>(input); }
  ULNA_INLINE F32 operator()(const Columns& columns, int column) const {
    return permute(as<F32>(columns.load(column, part_)), sources_);
  }
  ULNA_INLINE Size offset() const { return offset_; }

 private:
  Size count_;
  int shift_;
  Size offset_;
  Part part_;
  I32 firsts_;
  I32 sources_{};
};

struct Floats : FloatProducts {
  using Inputs = OwnInputs<FloatProducts, false>;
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

struct GroupedFloats : Floats {
  using Inputs = GroupInputs;
};

template <typename Products>
struct ToBytes : Products {
  using Inputs = OwnInputs<Products, true>;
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
  using Inputs = OwnInputs<PairProducts, true>;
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

/// Adds some neighbouring taps to a run of sums. `has(column)` says whether an input is not padding.
template <typename Kind, int taps, int stride, int length>
ULNA_INLINE void add_taps(typename Kind::Sum (&sums)[length], const typename Kind::Inputs& read,
                          const char* pixel, Size step, const char* filter, const auto& has) {
  decltype(Kind::weight(filter)) weights[taps];
  ULNA_UNROLL
  for (Size t = 0; t < taps; ++t) weights[t] = Kind::weight(filter + t * read.count() * vector_size);
  constexpr int columns = (length - 1) * stride + taps;
  Columns pixels(pixel, step);
  const auto visit_column = [&](int column, const auto& visit) __attribute__((always_inline)) {
    pixels.move_to(column);
    if (column % stride < taps && (Kind::is_padded || has(column))) visit(read(pixels, column));
  };
  using Value = decltype(read(pixels, 0));
  if constexpr (registers >= 32 && columns + taps + length < registers) {
    // With all the inputs in registers, no product waits for the one before it.
    constexpr int lead = interleaves_loads && (has_quad_dot || __is_same(Value, F32)) ? 3 : columns;
    Value values[columns] = {};
    const auto load_columns = [&](int first, int end) __attribute__((always_inline)) {
      end = end < columns ? end : columns;
      ULNA_UNROLL
      for (int column = first; column < end; ++column)
        visit_column(column, [&](Value value) { values[column] = value; });
    };
    load_columns(0, lead * stride);
    ULNA_UNROLL
    for (int t = 0; t < taps; ++t) {
      ULNA_UNROLL
      for (int p = 0; p < length; ++p) {
        load_columns((t * length + p + lead) * stride, (t * length + p + lead + 1) * stride);
        sums[p] = Kind::add(sums[p], values[p * stride + t], weights[t]);
      }
    }
  } else {
    ULNA_UNROLL
    for (int column = 0; column < columns; ++column) {
      visit_column(column, [&](Value value) __attribute__((always_inline)) {
        ULNA_UNROLL
        for (int t = taps - 1; t >= 0; --t) {
          const int from_first = column - t;
          if (from_first >= 0 && from_first % stride == 0 && from_first / stride < length)
            sums[from_first / stride] = Kind::add(sums[from_first / stride], value, weights[t]);
        }
      });
    }
  }
}

// Each of these adds one row of a filter.

/// The taps and the stride, in the run's steps, are constants.
template <int taps, int stride>
struct FixedTaps {
  template <typename Kind, int length>
  ULNA_INLINE static void add(typename Kind::Sum (&sums)[length], const typename Kind::Inputs& read,
                              const DepthwiseArgs& args, const Run& run, const char* pixel,
                              const char* filter) {
    // `suits` has seen that only the columns that ordinary padding reaches can be missing.
    add_taps<Kind, taps, stride>(
        sums, read, pixel, run.input_step * args.input_pixel_stride, filter, [&](int column) {
          return column < taps / 2 ? column >= run.first_present
                                   : column <= (length - 1) * stride + taps / 2 || column < run.end_present;
        });
  }

  static bool suits(const Sweep& x) {
    const Size after = x.start + (x.outputs - 1) * x.stride + (x.taps - 1) * x.dilation + 1 - x.input;
    const Size margin = taps / 2 * x.dilation;
    return x.taps == taps && x.stride == stride && (stride == 1 || x.dilation == 1) && -x.start <= margin &&
           after <= margin;
  }
};

/// Any number of taps and any padding, a few taps at a time.
template <int stride>
struct TapsInPieces {
  template <typename Kind, int length>
  ULNA_INLINE static void add(typename Kind::Sum (&sums)[length], const typename Kind::Inputs& read,
                              const DepthwiseArgs& args, const Run& run, const char* pixel,
                              const char* filter) {
    const Size step = run.input_step * args.input_pixel_stride;
    const bool is_inside =
        Kind::is_padded || (run.has(0) && run.has(Size{length - 1} * stride + args.x.taps - 1));
    Size left = args.x.taps;
    const auto add_pieces = [&]<int taps>(Indices<taps>, const auto& has) __attribute__((always_inline)) {
      for (; left >= taps; left -= taps, filter += taps * read.count() * vector_size) {
        add_taps<Kind, taps, stride>(sums, read, pixel, step, filter, has);
        hide(pixel += taps * step);
      }
    };
    const auto has = [&](int column) { return run.has(args.x.taps - left + column); };
    is_inside ? add_pieces(Indices<4>(), [](int) { return true; }) : add_pieces(Indices<4>(), has);
    add_pieces(Indices<1>(), has);
  }

  static bool suits(const Sweep& x) { return x.stride == stride && (stride == 1 || x.dilation == 1); }
};

/// Any stride and dilation, for which neighbouring outputs share few inputs.
struct AnyTaps {
  template <typename Kind, int length>
  ULNA_INLINE static void add(typename Kind::Sum (&sums)[length], const typename Kind::Inputs& read,
                              const DepthwiseArgs& args, const Run& run, const char* pixel,
                              const char* filter) {
    for (Size t = 0; t < args.x.taps; ++t) {
      const auto weight = Kind::weight(filter + t * read.count() * vector_size);
      ULNA_UNROLL
      for (Size p = 0; p < length; ++p) {
        const Size column = t * args.x.dilation + p * args.x.stride;
        if (Kind::is_padded || run.has(column))
          sums[p] = Kind::add(sums[p], read({pixel + column * args.input_pixel_stride, 0}, 0), weight);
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
  typename Kind::Inputs read(args, channel, channels);
  const Size offset = args.input_offset + run.first_input * args.input_pixel_stride + read.offset();
  for (Size row = 0; row < args.row_count; ++row, filter += args.x.taps * read.count() * vector_size) {
    for (Size input = 0; input < read.count(); ++input) {
      read.select(input);
      Taps::template add<Kind>(sums, read, args, run, at(args.rows[row], offset),
                               filter + input * vector_size);
    }
  }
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

/// Uses the first kind of taps that suits.
template <typename Kind, typename... Taps>
void convolve(const DepthwiseArgs& args) {
  if (!(try_convolve<Kind, Taps>(args) || ...)) convolve_any<Kind>(args);
}

template <typename Kind>
constexpr auto depthwise = convolve<Kind, FixedTaps<3, 1>, FixedTaps<3, 2>, FixedTaps<5, 1>, FixedTaps<5, 2>,
                                    FixedTaps<7, 1>, TapsInPieces<1>, TapsInPieces<2>>;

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
  install<convolve<GroupedFloats, FixedTaps<3, 1>, FixedTaps<3, 2>, TapsInPieces<1>, TapsInPieces<2>>>(
      kernels.grouped_floats, "grouped f32");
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
