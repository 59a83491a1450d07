// What a decoder's attention needs beside the GEMM and the softmax. For a few queries, packing the keys and
// values would cost more than multiplying them, so those are read where they lie.
#include "backends/cpu/kernels/vector.h"

namespace ulna::cpu::ULNA_ISA {
namespace {

constexpr Size block_keys = 16;

/// Fetches the cache ahead of its use, one head of one key at a time, in the order in which those lie. Taking
/// the heads in turn over long runs of keys reads memory at only two thirds of the speed.
class Fetcher {
 public:
  ULNA_INLINE explicit Fetcher(const AttendArgs& args)
      : stride_(args.cache.stride), size_(args.size * 4), end_(args.heads * size_) {
    constexpr Size least_distance = 8192;
    row_ = at(args.cache.data, larger(block_keys, least_distance / larger(end_, 1)) * stride_);
  }

  ULNA_INLINE void fetch_one() {
    for (Size line = 0; line < size_; line += cache_line) __builtin_prefetch(row_ + offset_ + line);
    offset_ += size_;
    if (offset_ != end_) return;
    offset_ = 0;
    row_ += stride_;
  }

 private:
  const char* row_;
  Size offset_ = 0;
  Size stride_;
  Size size_;
  Size end_;
};

/// Calls `visit(block)` with the arguments for each head of each few keys. Either the input or the output has
/// a column for each key.
ULNA_INLINE void for_each_block(const AttendArgs& args, bool is_input_keyed, const auto& visit) {
  for (Size key = 0; key < args.count; key += block_keys) {
    AttendArgs block = args;
    block.count = smaller(args.count - key, block_keys);
    block.accumulate = args.accumulate || key > 0;
    for (Size head = 0; head < args.heads; ++head) {
      block.cache.data = at(args.cache.data, key * args.cache.stride + head * args.size * 4);
      block.input.data =
          at(args.input.data, head * args.rows * args.input.stride + (is_input_keyed ? key * 4 : 0));
      block.output.data =
          at(args.output.data, head * args.rows * args.output.stride + (is_input_keyed ? 0 : key * 4));
      visit(block);
    }
  }
}

/// Adds lanes that are `distance` apart. The sums of a and of b take turns in runs of that length.
template <int distance, int... i>
ULNA_INLINE F32 add_apart(F32 a, F32 b, Indices<i...>) {
  return __builtin_shufflevector(a, b, ((i & distance) != 0 ? lanes + i : i)...) +
         __builtin_shufflevector(a, b, ((i & distance) != 0 ? lanes + (i ^ distance) : i ^ distance)...);
}

/// Lane i is the sum of all the lanes of vector i.
template <int count = lanes>
ULNA_INLINE F32 sum_each(const F32* vectors) {
  if constexpr (count == 1) {
    return vectors[0];
  } else {
    return add_apart<count / 2>(sum_each<count / 2>(vectors), sum_each<count / 2>(vectors + count / 2),
                                indices<lanes>());
  }
}

template <int count>
ULNA_INLINE void multiply_keys(F32 (&sums)[count], const AttendArgs& args, Size row, Size first_key) {
  for_each_vector(args.size * 4, [&](Size offset, auto part) {
    const auto query = part.template load<F32>(at(args.input.data, row * args.input.stride + offset));
    const char* key = at(args.cache.data, first_key * args.cache.stride + offset);
    ULNA_UNROLL
    for (F32& sum : sums) {
      sum = fma(query, part.template load<F32>(key), sum);
      hide(key += args.cache.stride);
    }
  });
}

[[gnu::flatten]] void score_keys(const AttendArgs& args) {
  Fetcher fetcher(args);
  const Size share = (lanes + args.rows - 1) / args.rows;
  for_each_block(args, false, [&](const AttendArgs& block) {
    Size key = 0;
    for (; key + lanes <= block.count; key += lanes) {
      for (Size row = 0; row < block.rows; ++row) {
        for (Size i = row * share; i < smaller((row + 1) * share, lanes); ++i) fetcher.fetch_one();
        F32 sums[lanes] = {};
        multiply_keys(sums, block, row, key);
        store(at(block.output.data, row * block.output.stride + key * 4), sum_each(sums));
      }
    }
    for (; key < block.count; ++key) {
      for (Size row = 0; row < block.rows; ++row) {
        F32 sum[1] = {};
        multiply_keys(sum, block, row, key);
        store(at(block.output.data, row * block.output.stride + key * 4), sum_of_lanes(sum[0])[0]);
      }
    }
  });
}

/// Mixes `nr` vectors of each value for `mr` rows of weights. `last` is the part of the last vector.
template <int mr, int nr>
ULNA_INLINE void mix_tile(const AttendArgs& args, Size first_row, Size offset, auto last, Fetcher& fetcher) {
  const auto load_vector = [&](const char* row, Size v) {
    return v + 1 < nr ? load<F32>(row + v * vector_size) : last.template load<F32>(row + v * vector_size);
  };
  const auto output = [&](Size r) {
    return at(args.output.data, (first_row + r) * args.output.stride + offset);
  };
  F32 sums[mr][nr];
  ULNA_UNROLL
  for (int i = 0; i < mr * nr; ++i)
    sums[i / nr][i % nr] = args.accumulate ? load_vector(output(i / nr), i % nr) : F32{};
  const bool fetches = first_row == 0 && offset == 0;
  for (Size key = 0; key < args.count; ++key) {
    if (fetches) fetcher.fetch_one();
    ULNA_UNROLL
    for (int i = 0; i < mr * nr; ++i) {
      const F32 weight =
          splat(load<float>(at(args.input.data, (first_row + i / nr) * args.input.stride + key * 4)));
      sums[i / nr][i % nr] =
          fma(weight, load_vector(at(args.cache.data, key * args.cache.stride + offset), i % nr),
              sums[i / nr][i % nr]);
    }
  }
  ULNA_UNROLL
  for (Size i = 0; i < Size{mr} * nr; ++i) {
    char* target = output(i / nr) + i % nr * vector_size;
    i % nr + 1 < nr ? store(target, sums[i / nr][i % nr]) : last.store(target, sums[i / nr][i % nr]);
  }
}

template <int mr>
[[gnu::noinline, gnu::flatten]] void mix_rows(const AttendArgs& args, Size first_row, Fetcher& shared) {
  constexpr int wide = 4;
  Fetcher fetcher = shared;
  Size offset = 0;
  for (; offset + Size{wide} * vector_size <= args.size * 4; offset += Size{wide} * vector_size)
    mix_tile<mr, wide>(args, first_row, offset, Whole{}, fetcher);
  for_each_vector(args.size * 4 - offset, [&](Size rest, auto part) {
    mix_tile<mr, 1>(args, first_row, offset + rest, part, fetcher);
  });
  shared = fetcher;
}

void mix_values(const AttendArgs& args) {
  static constexpr void (*by_rows[])(const AttendArgs&, Size, Fetcher&) = {mix_rows<1>, mix_rows<2>,
                                                                           mix_rows<3>, mix_rows<4>};
  constexpr Size tallest = registers >= 32 ? 4 : 3;
  Fetcher fetcher(args);
  for_each_block(args, true, [&](const AttendArgs& block) {
    for (Size row = 0; row < block.rows; row += tallest)
      by_rows[smaller(block.rows - row, tallest) - 1](block, row, fetcher);
  });
}

[[gnu::flatten]] void extremes(const ExtremesArgs& args) {
  F32 least = splat(infinity);
  F32 greatest = splat(-infinity);
  I32 faults{};
  for (Size row = 0; row < args.rows; ++row) {
    const char* input = at(args.input.data, row * args.input.stride);
    for_each_vector(args.columns * 4, [&](Size offset, auto part) {
      const I32 in_row =
          lane_numbers() < static_cast<std::int32_t>(smaller(args.columns - offset / 4, lanes));
      auto x = part.template load<F32>(input + offset);
      if constexpr (!__is_same(decltype(part), Whole)) x = in_row ? x : splat(x[0]);
      least = at_most(least, x);
      greatest = at_least(greatest, x);
      faults |= is_nan(x);
    });
  }
  *args.result = any_lane(faults) ? FloatRange{__builtin_nanf(""), __builtin_nanf("")}
                                  : FloatRange{-max_of_lanes(-least)[0], max_of_lanes(greatest)[0]};
}

template <int... i>
ULNA_INLINE F32 with_neighbours_swapped(F32 x, Indices<i...>) {
  return __builtin_shufflevector(x, x, (i ^ 1)...);
}

ULNA_INLINE void rotate_neighbours(const RotateArgs& args, const char* x, const char* cosines,
                                   const char* sines, char* y) {
  const F32 signs = (lane_numbers() & 1) != 0 ? splat(1.0F) : splat(-1.0F);
  for_each_vector(args.pairs * 8, [&](Size offset, auto part) {
    const auto for_each_element = [&](const char* table) {
      if (args.by_element) return part.template load<F32>(table + offset);
      const auto numbers =
          Part(smaller(args.pairs * 8 - offset, vector_size) / 2).load<F32>(table + offset / 2);
      return zip_lanes<0>(numbers, numbers, indices<lanes>());
    };
    const auto own = part.template load<F32>(x + offset);
    part.store(y + offset, fma(with_neighbours_swapped(own, indices<lanes>()) * signs,
                               for_each_element(sines), own * for_each_element(cosines)));
  });
}

ULNA_INLINE void rotate_halves(const RotateArgs& args, const char* x, const char* cosines, const char* sines,
                               char* y) {
  const Size half = args.pairs * 4;
  const Size second = args.by_element ? half : 0;
  for_each_vector(half, [&](Size offset, auto part) {
    const auto from = [&](const char* row) { return part.template load<F32>(row + offset); };
    const F32 a = from(x);
    const F32 b = from(x + half);
    part.store(y + offset, fma(-b, from(sines), a * from(cosines)));
    part.store(y + half + offset, fma(a, from(sines + second), b * from(cosines + second)));
  });
}

[[gnu::flatten]] void rotate(const RotateArgs& shared) {
  const RotateArgs args = shared;
  const Size turned = args.pairs * 8;
  for (Size row = 0; row < args.rows; ++row) {
    const char* x = at(args.input.data, row * args.input.stride);
    const char* cosines = at(args.cosines.data, row * args.cosines.stride);
    const char* sines = at(args.sines.data, row * args.sines.stride);
    char* y = at(args.output.data, row * args.output.stride);
    args.interleaved ? rotate_neighbours(args, x, cosines, sines, y)
                     : rotate_halves(args, x, cosines, sines, y);
    for_each_vector(args.columns * 4 - turned, [&](Size offset, auto part) {
      part.store(y + turned + offset, part.template load<F32>(x + turned + offset));
    });
  }
}

}  // namespace

void install_attention(Kernels& kernels) {
  install<score_keys>(kernels.score_keys, "score keys f32");
  install<mix_values>(kernels.mix_values, "mix values f32");
  install<extremes>(kernels.extremes, "extremes f32");
  install<rotate>(kernels.rotate, "rotate f32");
}

}  // namespace ulna::cpu::ULNA_ISA
