// Functions of one or two elements, over rows.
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

[[gnu::flatten]] void look_up_rows(const MapArgs& args) {
  alignas(vector_size) Byte table[256];
  __builtin_memcpy(table, args.table, sizeof table);
  map_rows<Bytes>(args, [&](Bytes x) { return look_up(table, x); });
}

void flip_sign(const MapArgs& args) {
  map_rows<Bytes>(args, [](Bytes x) { return x ^ splat_byte(0x80); });
}

void copy(const MapArgs& args) {
  map_rows<Bytes>(args, [](Bytes x) { return x; });
}

/// Fills a row of bytes from `steps(column, count)`, which gives up to `lanes` of them at a time.
ULNA_INLINE void fill_bytes(char* output, Size columns, const auto& steps, const auto& finish) {
  Size column = 0;
  for (; column + vector_size <= columns; column += vector_size) {
    I32 four[4];
    ULNA_UNROLL
    for (Size i = 0; i < 4; ++i) four[i] = steps(column + i * lanes, Size{lanes});
    store(output + column, finish(four));
  }
  for (; column < columns; column += lanes) {
    const Size count = smaller(columns - column, lanes);
    const I32 one = steps(column, count);
    const I32 four[4] = {one, one, one, one};
    store_quarter(output + column, finish(four), 0, Part(count));
  }
}

ULNA_INLINE I32 widen_some(const char* bytes, Size count) {
  return count == lanes ? widen(bytes) : widen(bytes, Part(count));
}

/// Quantizes one row by `to_steps`, which gives real steps from the zero point.
ULNA_INLINE void quantize_row(const char* input, char* output, Size columns, const ByteRange& range,
                              const auto& to_steps) {
  const Requantizer requantizer(range);
  fill_bytes(
      output, columns,
      [&](Size column, Size count) {
        const F32 steps = to_steps(Part(count * 4).load<F32>(input + column * 4));
        return requantizer.steps(steps == steps ? steps
                                                : F32{});  // NOLINT(misc-redundant-expression): NaN is 0.
      },
      [&](const I32(&four)[4]) { return requantizer.finish(four); });
}

[[gnu::flatten]] void quantize(const MapArgs& args) {
  for (Size row = 0; row < args.rows; ++row) {
    quantize_row(at(args.input.data, row * args.input.stride), at(args.output.data, row * args.output.stride),
                 args.columns, args.range, [scale = args.alpha](F32 x) { return x / scale; });
  }
}

/// Gives each row the scale and zero point that just span its values and zero. A row that is not finite gets
/// a scale that is not either, so that the fault reaches the result.
[[gnu::flatten]] void quantize_rows(const RowArgs& args) {
  constexpr std::int32_t lowest = static_cast<Byte>(-1) < 0 ? -128 : 0;
  for (Size row = 0; row < args.rows; ++row) {
    const char* input = at(args.input.data, row * args.input.stride);
    F32 least{};
    F32 greatest{};
    F32 faults{};
    for_each_vector(args.columns * 4, [&](Size offset, auto part) {
      const auto x = part.template load<F32>(input + offset);
      least = at_most(least, x);
      greatest = at_least(greatest, x);
      faults += x * 0.0F;
    });
    const float below = max_of_lanes(-least)[0];
    const float span = max_of_lanes(greatest + faults)[0] + below;
    const float inverse = span > 0x1p-100F && span < infinity ? 255 / span : 0;
    const std::int32_t zero_point = lowest + (inverse > 0 ? round_to_int(splat(below * inverse))[0] : 0);
    args.row_scales[row] = span / 255;
    args.row_zero_points[row] = zero_point;
    quantize_row(input, at(args.output.data, row * args.output.stride), args.columns,
                 {zero_point, lowest, lowest + 255}, [&](F32 x) { return x * inverse; });
  }
}

void dequantize(const MapArgs& shared) {
  const MapArgs args = shared;
  for (Size row = 0; row < args.rows; ++row) {
    for (Size column = 0; column < args.columns; column += lanes) {
      const Size count = smaller(args.columns - column, lanes);
      const I32 stored = widen_some(at(args.input.data, row * args.input.stride + column), count);
      Part(count * 4).store(at(args.output.data, row * args.output.stride + column * 4),
                            to_float(stored - args.range.zero_point) * args.alpha);
    }
  }
}

void widen_halves(const MapArgs& shared) {
  using Halves = std::uint16_t __attribute__((vector_size(vector_size / 2)));
  const MapArgs args = shared;
  for (Size row = 0; row < args.rows; ++row) {
    for (Size column = 0; column < args.columns; column += lanes) {
      const Size count = smaller(args.columns - column, lanes);
      const auto loaded =
          Part(count * 2).load<U32>(at(args.input.data, row * args.input.stride + column * 2));
      const U32 bits = __builtin_convertvector(load<Halves>(&loaded), U32);
      const U32 shifted = (bits & 0x7fffU) << 13;
      // A subnormal is an integer times 2^-24. The rest need only their exponent's bias changed.
      const U32 normal = shifted + (shifted >= 0x0f800000U ? U32{} + 0x70000000U : U32{} + 0x38000000U);
      const U32 magnitude =
          shifted < 0x00800000U ? as<U32>(to_float(as<I32>(bits & 0x3ffU)) * 0x1p-24F) : normal;
      Part(count * 4).store(at(args.output.data, row * args.output.stride + column * 4),
                            magnitude | (bits & 0x8000U) << 16);
    }
  }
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
  install<quantize>(kernels.quantize, "quantize");
  install<quantize_rows>(kernels.quantize_rows, "quantize rows");
  install<dequantize>(kernels.dequantize, "dequantize");
  install<look_up_rows>(kernels.look_up, "look up");
  install<flip_sign>(kernels.flip_sign, "flip sign");
  install<copy>(kernels.copy, "copy");
  install<lstm_cell>(kernels.lstm_cell, "lstm f32");
  install<widen_halves>(kernels.widen_halves, "widen f16");
  install<add_bytes>(kernels.add_bytes, "add i8");
  install<multiply_bytes>(kernels.multiply_bytes, "multiply i8");
}

}  // namespace ulna::cpu::ULNA_ISA
