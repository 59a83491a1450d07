// The thin vector layer on which every kernel is written. Besides the operators of F32, I32 and Bytes, each
// instruction set provides:
//
//   fma(a, b, c), square_root(x)
//   add_product(sum, x, weight)           the same as fma, for a sum that is to stay in its register
//   at_least(x, low), at_most(x, high)    a NaN in x passes through
//   round_to_int(x)                       half to even, for x below 2^22; very negative x stays very negative
//   permute(x, sources)                   lane i is lane sources[i] of x
//   Part(size)                            loads and stores a vector's first bytes; other lanes load as zero
//   widen(address[, part])                `lanes` bytes as I32
//   widen_to_shorts(address)              half a vector of bytes as I16; widen_weights takes signed ones
//   narrow(steps, zero_point)             four I32 as Bytes, in order, saturating
//   store_quarter(address, bytes, i, part)
//   interleave(rows, words)               word i is byte i of each of four rows
//   ByteTable(entries)                    a function from Bytes to Bytes
//   dot(sum, activation_quads(x), weight_quads(w))    adds the products of each word's four bytes
//   dot_pairs(sum, x, w)                  adds the products of each word's two shorts
//
// Weights are signed. Unless `has_quad_dot`, pairs are the better choice for a matrix product, and if
// `dot_saturates`, `dot` is exact only for weights up to 64 in size.
#pragma once

#include ULNA_VECTOR_HEADER

namespace ulna::cpu::ULNA_ISA {

ULNA_INLINE Size smaller(Size a, Size b) { return a < b ? a : b; }
ULNA_INLINE Size larger(Size a, Size b) { return a > b ? a : b; }

inline constexpr bool signed_bytes = static_cast<Byte>(-1) < 0;
inline constexpr Size cache_line = 64;
inline constexpr float infinity = __builtin_inff();

/// Makes the compiler forget how a pointer was computed. It would otherwise work out every address of an
/// unrolled loop ahead, and spill them.
ULNA_INLINE void hide(auto*& pointer) { asm("" : "+r"(pointer)); }

ULNA_INLINE F32 clamp(F32 x, FloatRange range) {
  return at_most(at_least(x, splat(range.low)), splat(range.high));
}
/// Passes over a bound that is infinite, which repays the test when there are several vectors.
template <int count>
ULNA_INLINE void clamp_all(F32 (&values)[count], FloatRange range) {
  if (range.low > -infinity) {
    ULNA_UNROLL
    for (F32& value : values) value = at_least(value, splat(range.low));
  }
  if (range.high < infinity) {
    ULNA_UNROLL
    for (F32& value : values) value = at_most(value, splat(range.high));
  }
}

ULNA_INLINE I32 is_nan(F32 x) {
  return x != x;  // NOLINT(misc-redundant-expression)
}
/// The greater of the two, or NaN if either is.
ULNA_INLINE F32 maximum(F32 a, F32 b) { return is_nan(b) ? b : at_least(a, b); }
ULNA_INLINE F32 minimum(F32 a, F32 b) { return is_nan(b) ? b : at_most(a, b); }
ULNA_INLINE Bytes maximum(Bytes a, Bytes b) { return a > b ? a : b; }
ULNA_INLINE Bytes minimum(Bytes a, Bytes b) { return a < b ? a : b; }

/// A Part that is known to be a whole vector.
struct Whole {
  template <typename T>
  ULNA_INLINE T load(const void* address) const {
    return ULNA_ISA::load<T>(address);
  }
  ULNA_INLINE void store(void* address, auto value) const { ULNA_ISA::store(address, value); }
};

/// Calls `visit(offset, part)` for each vector in `size` bytes.
ULNA_INLINE void for_each_vector(Size size, const auto& visit) {
  Size offset = 0;
  for (; offset + vector_size <= size; offset += vector_size) visit(offset, Whole{});
  if (offset < size) visit(offset, Part(size - offset));
}

/// The same, for work that may be done twice. Without masks, it is quicker to end on a whole vector that
/// overlaps the one before.
ULNA_INLINE void for_each_vector_again(Size size, const auto& visit) {
  if (has_masks || size < vector_size) return for_each_vector(size, visit);
  for (Size offset = 0; offset + vector_size < size; offset += vector_size) visit(offset, Whole{});
  visit(size - vector_size, Whole{});
}

template <int... i>
struct Indices {};
template <int count, int... i>
ULNA_INLINE constexpr auto indices() {
  if constexpr (count == 0) {
    return Indices<i...>{};
  } else {
    return indices<count - 1, count - 1, i...>();
  }
}

template <int... i>
ULNA_INLINE I32 lane_numbers(Indices<i...>) {
  return I32{i...};
}
ULNA_INLINE I32 lane_numbers() { return lane_numbers(indices<lanes>()); }

/// The vector with lane `first` moved to the front.
template <int first, int... i>
ULNA_INLINE I32 lanes_from(I32 x, Indices<i...>) {
  return __builtin_shufflevector(x, x, ((first + i) % lanes)...);
}

/// Alternate lanes of a and b, from the first or the second half of each.
template <int half, typename Vector, int... i>
ULNA_INLINE Vector zip_lanes(Vector a, Vector b, Indices<i...>) {
  constexpr int count = sizeof...(i);
  return __builtin_shufflevector(a, b, (half * count / 2 + i / 2 + i % 2 * count)...);
}

/// Combines all the lanes, and gives the result in each.
template <int distance = 1, typename Vector, int... i>
ULNA_INLINE Vector across_lanes(Vector x, const auto& combine, Indices<i...> all) {
  if constexpr (2 * distance < sizeof...(i)) x = across_lanes<2 * distance>(x, combine, all);
  return combine(x, __builtin_shufflevector(x, x, (i ^ distance)...));
}
ULNA_INLINE F32 sum_of_lanes(F32 x) {
  return across_lanes(x, [](F32 a, F32 b) { return a + b; }, indices<lanes>());
}
ULNA_INLINE F32 max_of_lanes(F32 x) {
  return across_lanes(x, [](F32 a, F32 b) { return maximum(a, b); }, indices<lanes>());
}

/// For the result of a comparison.
ULNA_INLINE bool any_lane(I32 holds) {
  return across_lanes(holds, [](I32 a, I32 b) { return a | b; }, indices<lanes>())[0] != 0;
}

/// The kinds of product, one for each Word. `temporaries` are the registers that `add` needs for itself.
struct FloatProducts {
  using Sum = F32;
  using Word = float;
  static constexpr Size weight_size = vector_size;
  static constexpr int temporaries = has_fma ? 0 : 1;
  ULNA_INLINE static F32 activation(F32 words) { return words; }
  ULNA_INLINE static F32 weight(const void* address) { return load<F32>(address); }
  ULNA_INLINE static F32 add(F32 sum, F32 x, F32 weight) { return add_product(sum, x, weight); }
};

struct QuadProducts {
  using Sum = I32;
  using Word = std::int32_t;
  static constexpr Size weight_size = vector_size;
  static constexpr int temporaries = dot_temporaries;
  ULNA_INLINE static Quads activation(I32 words) { return activation_quads(words); }
  ULNA_INLINE static Quads weight(const void* address) { return weight_quads(load<I32>(address)); }
  ULNA_INLINE static I32 add(I32 sum, Quads x, Quads weight) { return dot(sum, x, weight); }
};

struct PairProducts {
  using Sum = I32;
  using Word = std::int32_t;
  static constexpr Size weight_size = vector_size;
  static constexpr int temporaries = pair_temporaries;
  ULNA_INLINE static I32 activation(I32 words) { return words; }
  ULNA_INLINE static I32 weight(const void* address) { return load<I32>(address); }
  ULNA_INLINE static I32 add(I32 sum, I32 x, I32 weight) { return dot_pairs(sum, x, weight); }
};

struct NarrowPairProducts : PairProducts {
  static constexpr Size weight_size = vector_size / 2;
  ULNA_INLINE static I32 weight(const void* address) { return as<I32>(widen_weights(address)); }
};

/// The last steps of a quantized operator, with their constants in registers.
class Requantizer {
 public:
  ULNA_INLINE explicit Requantizer(const ByteRange& range)
      : zero_point_(range.zero_point),
        most_steps_(splat(static_cast<float>(range.high - range.zero_point))),
        low_(splat_byte(range.low)),
        high_(splat_byte(range.high)) {}

  /// Rounds, and applies the upper bound, which also keeps the conversion in range.
  ULNA_INLINE I32 steps(F32 real) const { return round_to_int(at_most(real, most_steps_)); }
  ULNA_INLINE I32 steps(I32 sum, F32 multiplier) const { return steps(to_float(sum) * multiplier); }
  /// For results of `steps`.
  ULNA_INLINE Bytes finish(const I32 (&steps)[4]) const { return maximum(narrow(steps, zero_point_), low_); }
  /// For any other steps.
  ULNA_INLINE Bytes clamp_and_finish(const I32 (&steps)[4]) const { return minimum(finish(steps), high_); }

 private:
  std::int32_t zero_point_;
  F32 most_steps_;
  Bytes low_;
  Bytes high_;
};

/// Finishes results of `Requantizer::steps`, which lie `width` vectors to a row, and stores `columns` bytes
/// of each row. Narrowing takes four vectors, and so as many rows as fit in that.
template <int width, int first = 0, int count>
ULNA_INLINE void store_bytes(const I32 (&steps)[count], const Requantizer& requantizer, MutableRows output,
                             Size columns) {
  constexpr int end = first + 4 / width * width < count ? first + 4 / width * width : count;
  const auto step = [&](int i) { return steps[first + i < end ? first + i : first]; };
  const auto bytes = as<I32>(requantizer.finish({step(0), step(1), step(2), step(3)}));
  [&]<int... row>(Indices<row...>) __attribute__((always_inline)) {
    constexpr Size size = Size{width} * lanes;
    const auto target = [&](Size i) { return at(output.data, i * output.stride); };
    if (columns == size) {
      (__builtin_memcpy(target(row), at(&bytes, row * size), size), ...);
    } else {
      (Part(columns).store(target(row), lanes_from<row * size / 4>(bytes, indices<lanes>())), ...);
    }
    output.data = target(sizeof...(row));
  }(indices<(end - first) / width>());
  if constexpr (end < count) store_bytes<width, end>(steps, requantizer, output, columns);
}

using LaneShorts = std::int16_t __attribute__((vector_size(vector_size / 2)));

ULNA_INLINE LaneShorts load_shorts(const void* shorts, Size count) {
  if (count == lanes) return load<LaneShorts>(shorts);
  const auto some = Part(count * 2).load<I16>(shorts);
  return load<LaneShorts>(&some);
}

ULNA_INLINE void store_shorts(void* address, Size count, LaneShorts shorts) {
  if (count == lanes) return store(address, shorts);
  I16 padded{};
  store(&padded, shorts);
  Part(count * 2).store(address, padded);
}

/// Rounds real steps from the zero point first.
ULNA_INLINE void store_shorts(void* address, Size count, F32 steps, const ByteRange& range) {
  const FloatRange bounds{static_cast<float>(range.low - range.zero_point),
                          static_cast<float>(range.high - range.zero_point)};
  store_shorts(address, count,
               __builtin_convertvector(round_to_int(clamp(steps, bounds)) + range.zero_point, LaneShorts));
}

ULNA_INLINE I32 scaled_sum(const ByteSum& sum, I32 a, I32 b) {
  return wrapping_add(wrapping_add(a * sum.a_multiplier, splat(sum.offset)), b * sum.b_multiplier) >>
         sum.shift;
}

template <typename Args, void (*function)(const Args&)>
void call_with(const void* args) {
  function(*static_cast<const Args*>(args));
}

template <auto function, typename Args>
ULNA_INLINE void install(Kernel<Args>& kernel, const char* name) {
  kernel.entry = {call_with<Args, function>, name};
}

// Each source fills in its part of the table.
void install_gemm(Kernels& kernels);
void install_narrow_floats(Kernels& kernels);
void install_narrow_bytes(Kernels& kernels);
void install_attention(Kernels& kernels);
void install_depthwise(Kernels& kernels);
void install_winograd(Kernels& kernels);
void install_elementwise(Kernels& kernels);
void install_conversions(Kernels& kernels);
void install_pools(Kernels& kernels);
void install_norms(Kernels& kernels);
void install_movement(Kernels& kernels);
void install_sampling(Kernels& kernels);
void install_fourier(Kernels& kernels);
void install_probes(Kernels& kernels);

}  // namespace ulna::cpu::ULNA_ISA
