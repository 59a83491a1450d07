// Functions of one or two elements, over rows.
#include "backends/cpu/kernels/byte_rows.h"
#include "backends/cpu/kernels/math.h"

namespace ulna::cpu::ULNA_ISA {
namespace {

template <MapFunction function>
ULNA_INLINE F32 map_vector(F32 x, float alpha, float beta) {
  switch (function) {
    case MapFunction::clamp: return clamp(x, {alpha, beta});
    case MapFunction::abs: return absolute(x);
    case MapFunction::negate: return -x;
    case MapFunction::square: return x * x;
    case MapFunction::sqrt: return square_root(x);
    case MapFunction::rsqrt: return 1.0F / square_root(x);
    case MapFunction::reciprocal: return 1.0F / x;
    case MapFunction::exp: return exp(x);
    case MapFunction::log: return log(x);
    case MapFunction::erf: return erf(x);
    case MapFunction::tanh: return tanh(x);
    case MapFunction::sigmoid: return sigmoid(x);
    case MapFunction::silu: return gated(x, x);
    case MapFunction::gelu: return gelu(x);
    case MapFunction::gelu_tanh: return gated(x, x * polynomial(x * x, 1.59576912F, 1.59576912F * 0.044715F));
    case MapFunction::hard_sigmoid: return clamp(polynomial(x, beta, alpha), {0, 1});
    case MapFunction::hard_swish: return x * clamp(polynomial(x, 0.5F, 1.0F / 6), {0, 1});
    case MapFunction::leaky_relu: return x < 0.0F ? x * alpha : x;
    case MapFunction::elu: return x < 0.0F ? expm1(x) * alpha : x;
    case MapFunction::count: break;
  }
  return x;
}

template <typename Vector>
ULNA_INLINE void map_rows(const MapArgs& shared, const auto& function) {
  const MapArgs args = shared;
  for (Size row = 0; row < args.rows; ++row) {
    const char* input = at(args.input.data, row * args.input.stride);
    char* output = at(args.output.data, row * args.output.stride);
    for_each_vector(args.columns * Size{sizeof(Vector{}[0])}, [&](Size offset, auto part) {
      part.store(output + offset, function(part.template load<Vector>(input + offset)));
    });
  }
}

template <MapFunction function>
[[gnu::flatten]] void map(const MapArgs& args) {
  map_rows<F32>(
      args, [alpha = args.alpha, beta = args.beta](F32 x) { return map_vector<function>(x, alpha, beta); });
}

[[gnu::flatten]] void look_up_rows(const MapArgs& args) { map_rows<Bytes>(args, ByteTable(args.table)); }

void flip_sign(const MapArgs& args) {
  map_rows<Bytes>(args, [](Bytes x) { return x ^ splat_byte(0x80); });
}

template <ZipFunction function>
ULNA_INLINE F32 zip_vectors(F32 a, F32 b) {
  switch (function) {
    case ZipFunction::add: return a + b;
    case ZipFunction::subtract: return a - b;
    case ZipFunction::multiply: return a * b;
    case ZipFunction::divide: return a / b;
    case ZipFunction::minimum: return minimum(a, b);
    case ZipFunction::maximum: return maximum(a, b);
    case ZipFunction::squared_difference: return (a - b) * (a - b);
    case ZipFunction::prelu: return a < 0.0F ? a * b : a;
    case ZipFunction::count: break;
  }
  return a;
}

template <ZipFunction function>
[[gnu::flatten]] void zip(const ZipArgs& shared) {
  const ZipArgs args = shared;
  for (Size row = 0; row < args.rows; ++row) {
    const char* a = at(args.a.data, row * args.a.stride);
    const char* b = at(args.b.data, row * args.b.stride);
    char* output = at(args.output.data, row * args.output.stride);
    const F32 first_a = splat(load<float>(a));
    const F32 first_b = splat(load<float>(b));
    for_each_vector(args.columns * 4, [&](Size offset, auto part) {
      const F32 result =
          zip_vectors<function>(args.a_repeats ? first_a : part.template load<F32>(a + offset),
                                args.b_repeats ? first_b : part.template load<F32>(b + offset));
      part.store(output + offset, clamp(result, args.range));
    });
  }
}

ULNA_INLINE void zip_bytes(const ZipArgs& args, const auto& steps) {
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

[[gnu::flatten]] void add_bytes(const ZipArgs& shared) {
  const ZipArgs args = shared;
  zip_bytes(args, [&](const Requantizer&, I32 a, I32 b) { return scaled_sum(args.sum, a, b); });
}

[[gnu::flatten]] void multiply_bytes(const ZipArgs& shared) {
  const ZipArgs args = shared;
  zip_bytes(args, [&](const Requantizer& requantizer, I32 a, I32 b) {
    return requantizer.steps((a - args.a_zero_point) * (b - args.b_zero_point), splat(args.multiplier));
  });
}

[[gnu::flatten]] void lstm_cell(const LstmArgs& shared) {
  const LstmArgs args = shared;
  const Size size = args.units * 4;
  for (Size row = 0; row < args.rows; ++row) {
    for_each_vector(size, [&](Size offset, auto part) {
      const auto gate = [&](Size index) {
        return part.template load<F32>(at(args.gates, (4 * row + index) * size + offset));
      };
      char* cell = at(args.cell, row * size + offset);
      const F32 state = clamp(gated(part.template load<F32>(cell), gate(2)) + gated(tanh(gate(3)), gate(0)),
                              args.cell_range);
      part.store(cell, state);
      part.store(at(args.output, row * size + offset), gated(tanh(state), gate(1)));
    });
  }
}

template <int... m, int... z>
void install_functions(Kernels& kernels, Indices<m...>, Indices<z...>) {
  (install<map<static_cast<MapFunction>(m)>>(kernels.map[m], "map f32"), ...);
  (install<zip<static_cast<ZipFunction>(z)>>(kernels.zip[z], "zip f32"), ...);
}

}  // namespace

void install_elementwise(Kernels& kernels) {
  install_functions(kernels, indices<static_cast<int>(MapFunction::count)>(),
                    indices<static_cast<int>(ZipFunction::count)>());
  install<look_up_rows>(kernels.look_up, "look up");
  install<flip_sign>(kernels.flip_sign, "flip sign");
  install<lstm_cell>(kernels.lstm_cell, "lstm f32");
  install<add_bytes>(kernels.add_bytes, "add i8");
  install<multiply_bytes>(kernels.multiply_bytes, "multiply i8");
}

}  // namespace ulna::cpu::ULNA_ISA
