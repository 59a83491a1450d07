// The thin vector layer on which every kernel is written. Besides the operators of F32, I32 and Bytes, each
// instruction set provides:
//
//   fma(a, b, c), square_root(x)
//   at_least(x, low), at_most(x, high)    a NaN in x passes through
//   round_to_int(x)                       half to even, for x below 2^22; very negative x stays very negative
//   Part(size)                            loads and stores a vector's first bytes; other lanes load as zero
//   widen(address[, part])                `lanes` bytes as I32
//   narrow(steps, zero_point)             four I32 as Bytes, in order, saturating
//   store_quarter(address, bytes, i, part)
//   interleave(rows, words)               word i is byte i of each of four rows
//   look_up(table, bytes)
//   dot(sum, activation_quads(x), weight_quads(w))    adds each word's four products exactly; weights are
//   signed
#pragma once

#include ULNA_VECTOR_HEADER

namespace ulna::cpu::ULNA_ISA {

ULNA_INLINE Size smaller(Size a, Size b) { return a < b ? a : b; }
ULNA_INLINE Size larger(Size a, Size b) { return a > b ? a : b; }

ULNA_INLINE F32 clamp(F32 x, FloatRange range) {
  return at_most(at_least(x, splat(range.low)), splat(range.high));
}
/// The greater of the two, or NaN if either is.
ULNA_INLINE F32 maximum(F32 a, F32 b) {
  return b != b ? b : at_least(a, b);
}  // NOLINT(misc-redundant-expression)
ULNA_INLINE F32 minimum(F32 a, F32 b) {
  return b != b ? b : at_most(a, b);
}  // NOLINT(misc-redundant-expression)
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

/// Alternate lanes of a and b, from the first or the second half of each.
template <int half, int... i>
ULNA_INLINE F32 zip_lanes(F32 a, F32 b, Indices<i...>) {
  return __builtin_shufflevector(a, b, (half * lanes / 2 + i / 2 + i % 2 * lanes)...);
}

/// Combines all the lanes, and gives the result in each.
template <int distance = lanes / 2, int... i>
ULNA_INLINE F32 across_lanes(F32 x, const auto& combine, Indices<i...> all) {
  x = combine(x, __builtin_shufflevector(x, x, (i ^ distance)...));
  if constexpr (distance > 1) x = across_lanes<distance / 2>(x, combine, all);
  return x;
}
ULNA_INLINE F32 sum_of_lanes(F32 x) {
  return across_lanes(x, [](F32 a, F32 b) { return a + b; }, indices<lanes>());
}
ULNA_INLINE F32 max_of_lanes(F32 x) {
  return across_lanes(x, [](F32 a, F32 b) { return maximum(a, b); }, indices<lanes>());
}

/// The two kinds of product: of floats, and of words that hold four bytes.
struct FloatProducts {
  using Sum = F32;
  using Word = float;
  ULNA_INLINE static F32 activation(F32 words) { return words; }
  ULNA_INLINE static F32 weight(F32 words) { return words; }
  ULNA_INLINE static F32 add(F32 sum, F32 x, F32 weight) { return fma(x, weight, sum); }
};

struct ByteProducts {
  using Sum = I32;
  using Word = std::int32_t;
  ULNA_INLINE static Quads activation(I32 words) { return activation_quads(words); }
  ULNA_INLINE static Quads weight(I32 words) { return weight_quads(words); }
  ULNA_INLINE static I32 add(I32 sum, Quads x, Quads weight) { return dot(sum, x, weight); }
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
void install_depthwise(Kernels& kernels);
void install_winograd(Kernels& kernels);
void install_elementwise(Kernels& kernels);
void install_reductions(Kernels& kernels);
void install_movement(Kernels& kernels);
void install_probes(Kernels& kernels);

}  // namespace ulna::cpu::ULNA_ISA
