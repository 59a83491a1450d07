// Kernels that interpolate between pixels.
#include "backends/cpu/kernels/vector.h"

namespace ulna::cpu::ULNA_ISA {
namespace {

struct BlendedFloats {
  using Sum = F32;
  using Element = float;
  using Weight = float;
  static constexpr Size element = 4;
  ULNA_INLINE static F32 read(const char* input, Size count) { return Part(count * 4).load<F32>(input); }
  ULNA_INLINE static void write(char* output, Size count, F32 value, int) {
    Part(count * 4).store(output, value);
  }
};

struct BlendedBytes {
  using Sum = I32;
  using Element = Byte;
  using Weight = std::int32_t;
  static constexpr Size element = 1;
  ULNA_INLINE static I32 read(const char* input, Size count) { return widen(input, Part(count)); }
  ULNA_INLINE static void write(char* output, Size count, I32 value, int weight_bits) {
    const I32 rounded = (value + (1 << (2 * weight_bits - 1))) >> (2 * weight_bits);
    store_quarter(output, narrow({rounded, rounded, rounded, rounded}, 0), 0, Part(count));
  }
};

template <typename Kind>
[[gnu::flatten]] void blend_across(const BlendAcrossArgs& shared) {
  using Sum = typename Kind::Sum;
  using Weight = typename Kind::Weight;
  const BlendAcrossArgs args = shared;
  const auto* weights = static_cast<const Weight*>(args.weights);
  Size x = 0;
  // A single channel fills the lanes with pixels.
  for (; args.channels == 1 && x + lanes <= args.width; x += lanes) {
    const auto side = [&]<int tap, int... i>(Indices<tap>, Indices<i...>) {
      return Sum{static_cast<const typename Kind::Element*>(args.input)[args.sources[2 * (x + i) + tap]]...} *
             __builtin_shufflevector(load<Sum>(weights + 2 * x), load<Sum>(weights + 2 * x + lanes),
                                     (2 * i + tap)...);
    };
    store(at(args.output, x * 4),
          side(Indices<0>(), indices<lanes>()) + side(Indices<1>(), indices<lanes>()));
  }
  const Size count = args.input_width * args.channels;
  // What a vector takes or leaves past its pixel does no harm, since the next pixel overwrites it.
  const Size padded = (args.channels + lanes - 1) / lanes * lanes;
  for (; x < args.width; ++x) {
    const Size left = args.sources[2 * x] * args.channels;
    const Size right = args.sources[2 * x + 1] * args.channels;
    const Sum left_weight = splat(weights[2 * x]);
    const Sum right_weight = splat(weights[2 * x + 1]);
    const auto blend = [&](const auto& read) {
      for (Size i = 0; i < args.channels; i += lanes)
        store(at(args.output, (x * args.channels + i) * 4),
              read(left + i) * left_weight + read(right + i) * right_weight);
    };
    if (larger(left, right) + padded <= count) {
      blend([&](Size first) { return Kind::read(at(args.input, first * Kind::element), lanes); });
    } else {
      blend([&](Size first) {
        return Kind::read(at(args.input, first * Kind::element), smaller(count - first, lanes));
      });
    }
  }
}

template <typename Kind>
[[gnu::flatten]] void blend_down(const BlendDownArgs& shared) {
  using Sum = typename Kind::Sum;
  const BlendDownArgs args = shared;
  const Sum upper = splat(static_cast<const typename Kind::Weight*>(args.weights)[0]);
  const Sum lower = splat(static_cast<const typename Kind::Weight*>(args.weights)[1]);
  const auto blend = [&](Size first, Size count) {
    const Part words(count * 4);
    Kind::write(at(args.output, first * Kind::element), count,
                words.load<Sum>(at(args.rows[0], first * 4)) * upper +
                    words.load<Sum>(at(args.rows[1], first * 4)) * lower,
                args.weight_bits);
  };
  Size first = 0;
  for (; first + lanes <= args.count; first += lanes) blend(first, lanes);
  if (first < args.count) blend(first, args.count - first);
}

template <typename Kind>
void install_blends(BlendKernels& kernels, const char* name) {
  install<blend_across<Kind>>(kernels.across, name);
  install<blend_down<Kind>>(kernels.down, name);
}

/// `count` vectors of one output pixel, from byte `first` on.
template <int count, bool take_maximum>
ULNA_INLINE void weigh_vectors(const WeightedSumArgs& args, Size pixel, Size first, auto part) {
  char* output = at(args.output.data, pixel * args.output.stride + first);
  F32 totals[count];
  ULNA_UNROLL
  for (Size i = 0; i < count; ++i)
    totals[i] = args.accumulate ? part.template load<F32>(output + i * vector_size)
                                : splat(take_maximum ? -infinity : 0.0F);
  for (Size tap = pixel * args.taps; tap < (pixel + 1) * args.taps; ++tap) {
    if (args.offsets[tap] < 0) continue;
    const F32 weight = splat(args.weights[tap]);
    ULNA_UNROLL
    for (Size i = 0; i < count; ++i) {
      const auto x = part.template load<F32>(at(args.input, args.offsets[tap] + first + i * vector_size));
      totals[i] = take_maximum ? at_least(totals[i], x * weight) : fma(x, weight, totals[i]);
    }
  }
  ULNA_UNROLL
  for (Size i = 0; i < count; ++i) part.store(output + i * vector_size, totals[i]);
}

template <bool take_maximum>
ULNA_INLINE void weigh_pixels(const WeightedSumArgs& args) {
  const Size size = args.channels * 4;
  const Size whole = size - size % (Size{4} * vector_size);
  for (Size pixel = 0; pixel < args.outputs; ++pixel) {
    for (Size first = 0; first < whole; first += Size{4} * vector_size)
      weigh_vectors<4, take_maximum>(args, pixel, first, Whole{});
    for_each_vector(size - whole, [&](Size offset, auto part) {
      weigh_vectors<1, take_maximum>(args, pixel, whole + offset, part);
    });
  }
}

/// Scalars are quicker than vectors with one lane in use.
ULNA_INLINE void weigh_single_channel(const WeightedSumArgs& args) {
  for (Size pixel = 0, tap = 0; pixel < args.outputs; ++pixel) {
    char* output = at(args.output.data, pixel * args.output.stride);
    float total = args.accumulate ? load<float>(output) : 0;
    for (const Size end = tap + args.taps; tap < end; ++tap) {
      if (args.offsets[tap] >= 0) total += load<float>(at(args.input, args.offsets[tap])) * args.weights[tap];
    }
    store(output, total);
  }
}

[[gnu::flatten]] void weighted_sum(const WeightedSumArgs& shared) {
  const WeightedSumArgs args = shared;
  if (args.take_maximum) return weigh_pixels<true>(args);
  args.channels == 1 ? weigh_single_channel(args) : weigh_pixels<false>(args);
}

}  // namespace

void install_sampling(Kernels& kernels) {
  install_blends<BlendedFloats>(kernels.blend_floats, "resize f32");
  install_blends<BlendedBytes>(kernels.blend_bytes, "resize i8");
  install<weighted_sum>(kernels.weighted_sum, "weighted sum f32");
}

}  // namespace ulna::cpu::ULNA_ISA
