// Functions of one or two elements, over rows.
#include "backends/cpu/kernels/byte_rows.h"
#include "backends/cpu/kernels/wide_math.h"

namespace ulna::cpu::ULNA_ISA {
namespace {

/// A masked load waits for an earlier store that overlaps its vector, even if their masks do not. So rows
/// that are shorter than a vector, and may be changed in place, are read several at a time.
template <typename Vector>
ULNA_INLINE void for_each_short_row(const UnaryArgs& args, Part part, const auto& function) {
  constexpr Size most = 16;
  Vector values[most];
  for (Size first = 0; first < args.rows; first += most) {
    const Size count = smaller(most, args.rows - first);
    for (Size i = 0; i < count; ++i)
      values[i] = part.load<Vector>(at(args.input.data, (first + i) * args.input.stride));
    for (Size i = 0; i < count; ++i)
      part.store(at(args.output.data, (first + i) * args.output.stride), function(values[i]));
  }
}

template <typename Vector>
ULNA_INLINE void for_each_in_rows(const UnaryArgs& shared, const auto& function) {
  const UnaryArgs args = shared;
  if (const Size size = args.columns * Size{sizeof(Vector{}[0])}; has_masks && size < vector_size)
    return for_each_short_row<Vector>(args, Part(size), function);
  for (Size row = 0; row < args.rows; ++row) {
    const char* input = at(args.input.data, row * args.input.stride);
    char* output = at(args.output.data, row * args.output.stride);
    for_each_vector(args.columns * Size{sizeof(Vector{}[0])}, [&](Size offset, auto part) {
      part.store(output + offset, function(part.template load<Vector>(input + offset)));
    });
  }
}

/// `Function` takes a vector, and then alpha and beta if it has any use for them.
template <typename Function>
[[gnu::flatten]] void unary(const UnaryArgs& args) {
  const float alpha = args.alpha;
  const float beta = args.beta;
  for_each_in_rows<F32>(args, [=](F32 x) {
    if constexpr (requires { Function{}(x); }) {
      return Function{}(x);
    } else {
      return Function{}(x, alpha, beta);
    }
  });
}

void clamp_rows(const UnaryArgs& args) {
  for_each_in_rows<F32>(args, [range = FloatRange{args.alpha, args.beta}](F32 x) { return clamp(x, range); });
}

[[gnu::flatten]] void look_up_rows(const UnaryArgs& args) {
  for_each_in_rows<Bytes>(args, ByteTable(args.table));
}

void flip_sign(const UnaryArgs& args) {
  for_each_in_rows<Bytes>(args, [](Bytes x) { return x ^ splat_byte(0x80); });
}

ULNA_INLINE void combine_rows(const BinaryArgs& args, bool a_repeats, bool b_repeats, const auto& function) {
  for (Size row = 0; row < args.rows; ++row) {
    const char* a = at(args.a.data, row * args.a.stride);
    const char* b = at(args.b.data, row * args.b.stride);
    char* output = at(args.output.data, row * args.output.stride);
    const F32 first_a = splat(load<float>(a));
    const F32 first_b = splat(load<float>(b));
    for_each_vector(args.columns * 4, [&](Size offset, auto part) {
      part.store(output + offset, function(a_repeats ? first_a : part.template load<F32>(a + offset),
                                           b_repeats ? first_b : part.template load<F32>(b + offset)));
    });
  }
}

template <typename Function>
[[gnu::flatten]] void binary(const BinaryArgs& shared) {
  const BinaryArgs args = shared;
  combine_rows(args, args.a_repeats, args.b_repeats,
               [&](F32 a, F32 b) { return clamp(Function{}(a, b), args.range); });
}

/// For a function of one instruction, the tests and the clamp would be most of the work. So its usual cases
/// get loops without them.
template <typename Function>
[[gnu::flatten]] void cheap_binary(const BinaryArgs& shared) {
  const BinaryArgs args = shared;
  if (args.a_repeats || args.range.low > -infinity || args.range.high < infinity)
    return binary<Function>(args);
  args.b_repeats ? combine_rows(args, false, true, Function{}) : combine_rows(args, false, false, Function{});
}

ULNA_INLINE void combine_bytes(const BinaryArgs& args, const auto& steps) {
  const Requantizer requantizer(args.sum.range);
  for (Size row = 0; row < args.rows; ++row) {
    const char* a = at(args.a.data, row * args.a.stride);
    const char* b = at(args.b.data, row * args.b.stride);
    const I32 first_a = splat(std::int32_t{load<Byte>(a)});
    const I32 first_b = splat(std::int32_t{load<Byte>(b)});
    fill_bytes(
        at(args.output.data, row * args.output.stride), args.columns,
        [&](Size column, Size count) {
          return steps(requantizer, args.a_repeats ? first_a : widen_some(a + column, count),
                       args.b_repeats ? first_b : widen_some(b + column, count));
        },
        [&](const I32(&four)[4]) { return requantizer.clamp_and_finish(four); });
  }
}

[[gnu::flatten]] void add_bytes(const BinaryArgs& shared) {
  const BinaryArgs args = shared;
  combine_bytes(args, [&](const Requantizer&, I32 a, I32 b) { return scaled_sum(args.sum, a, b); });
}

[[gnu::flatten]] void multiply_bytes(const BinaryArgs& shared) {
  const BinaryArgs args = shared;
  combine_bytes(args, [&](const Requantizer& requantizer, I32 a, I32 b) {
    return requantizer.steps((a - args.a_zero_point) * (b - args.b_zero_point), splat(args.multiplier));
  });
}

void install_unary(Kernels& kernels) {
  Kernel<UnaryArgs>* next = kernels.unary;
  const auto add = [&]<typename Function>(const char* name, Function) {
    install<unary<Function>>(*next++, name);
  };
  add("abs", [](F32 x) { return absolute(x); });
  add("negate", [](F32 x) { return -x; });
  add("sign", [](F32 x) { return absolute(x) > 0.0F ? with_sign_of(x, splat(1.0F)) : x; });
  add("square", [](F32 x) { return x * x; });
  add("cube", [](F32 x) { return x * x * x; });
  add("ceil", [](F32 x) { return -floor(-x); });
  add("floor", [](F32 x) { return floor(x); });
  add("round", [](F32 x) { return round(x); });
  add("sqrt", [](F32 x) { return square_root(x); });
  add("rsqrt", [](F32 x) { return 1.0F / square_root(x); });
  add("reciprocal", [](F32 x) { return 1.0F / x; });
  add("exp", [](F32 x) { return exp(x); });
  add("log", [](F32 x) { return log(x); });
  add("erf", [](F32 x) { return erf(x); });
  add("sin", [](F32 x) { return sin(x); });
  add("cos", [](F32 x) { return cos(x); });
  add("tan", [](F32 x) { return tan(x); });
  add("asin", [](F32 x) { return asin(x); });
  add("acos", [](F32 x) { return acos(x); });
  add("atan", [](F32 x) { return atan2(x, splat(1.0F)); });
  add("sinh", [](F32 x) { return sinh(x); });
  add("cosh", [](F32 x) { return cosh(x); });
  add("tanh", [](F32 x) { return tanh(x); });
  add("expm1", [](F32 x) { return x > 1.0F ? exp(x) - 1.0F : expm1(x); });
  add("log1p", [](F32 x) { return log1p(x); });
  add("asinh", [](F32 x) { return asinh(x); });
  add("acosh", [](F32 x) { return acosh(x); });
  add("atanh", [](F32 x) { return atanh(x); });
  add("sigmoid", [](F32 x) { return sigmoid(x); });
  add("silu", [](F32 x) { return gated(x, x); });
  add("softplus", [](F32 x) { return softplus(x); });
  add("softsign", [](F32 x) { return x / (1.0F + absolute(x)); });
  add("mish", [](F32 x) { return mish(x); });
  add("gelu", [](F32 x) { return gelu(x); });
  add("gelu_tanh",
      [](F32 x) { return gated(x, x * polynomial(x * x, 1.59576912F, 1.59576912F * 0.044715F)); });
  add("hard_sigmoid",
      [](F32 x, float alpha, float beta) { return clamp(polynomial(x, beta, alpha), {0, 1}); });
  add("hard_swish", [](F32 x) { return x * clamp(polynomial(x, 0.5F, 1.0F / 6), {0, 1}); });
  add("leaky_relu", [](F32 x, float alpha, float) { return x < 0.0F ? x * alpha : x; });
  add("elu", [](F32 x, float alpha, float) { return x < 0.0F ? expm1(x) * alpha : x; });
}

void install_binary(Kernels& kernels) {
  Kernel<BinaryArgs>* next = kernels.binary;
  const auto add = [&]<typename Function>(const char* name, Function) {
    install<binary<Function>>(*next++, name);
  };
  const auto add_cheap = [&]<typename Function>(const char* name, Function) {
    install<cheap_binary<Function>>(*next++, name);
  };
  add_cheap("add", [](F32 a, F32 b) { return a + b; });
  add_cheap("subtract", [](F32 a, F32 b) { return a - b; });
  add_cheap("multiply", [](F32 a, F32 b) { return a * b; });
  add("divide", [](F32 a, F32 b) { return a / b; });
  add("floor_divide", [](F32 a, F32 b) { return floor(a / b); });
  add("floor_modulo", [](F32 a, F32 b) {
    const F32 rest = remainder(a, b);
    return ((rest != 0.0F) & ((rest < 0.0F) != (b < 0.0F))) ? rest + b : rest;
  });
  add("remainder", [](F32 a, F32 b) { return remainder(a, b); });
  add("power", [](F32 a, F32 b) { return power(a, b); });
  add("minimum", [](F32 a, F32 b) { return minimum(a, b); });
  add("maximum", [](F32 a, F32 b) { return maximum(a, b); });
  add("squared_difference", [](F32 a, F32 b) { return (a - b) * (a - b); });
  add("prelu", [](F32 a, F32 b) { return a < 0.0F ? a * b : a; });
  add("atan2", [](F32 a, F32 b) { return atan2(a, b); });
}

}  // namespace

void install_elementwise(Kernels& kernels) {
  install_unary(kernels);
  install_binary(kernels);
  install<clamp_rows>(kernels.clamp, "clamp");
  install<look_up_rows>(kernels.look_up, "look up");
  install<flip_sign>(kernels.flip_sign, "flip sign");
  install<add_bytes>(kernels.add_bytes, "add i8");
  install<multiply_bytes>(kernels.multiply_bytes, "multiply i8");
}

}  // namespace ulna::cpu::ULNA_ISA
