#include <cmath>

#include "backends/cases.h"
#include "ops/attention.h"
#include "ops/binary.h"
#include "ops/conv_transpose.h"
#include "ops/matmul.h"
#include "ops/pool.h"
#include "ops/recurrent.h"
#include "ops/view.h"

namespace ulna::testing {
namespace {

/// Weights whose sums over `depth` inputs are about as large as the inputs.
Ref weights(RandomModel& model, const Shape& shape, int channel_axis, std::int64_t depth, bool quantized) {
  const double reach = 2 / std::sqrt(static_cast<double>(depth));
  if (!quantized) return model.constant({model.one_in(8) ? DType::f16 : DType::f32, shape}, -reach, reach);
  if (model.one_in(3)) return model.constant(model.encoding(true, reach).with_shape(shape));
  const DType dtype = model.one_in(6) ? DType::i4 : DType::i8;
  const bool symmetric = dtype == DType::i4 || !model.one_in(4);
  std::vector<float> scales;
  std::vector<std::int32_t> zero_points;
  for (std::int64_t channel = 0; channel < shape[channel_axis]; ++channel) {
    scales.push_back(static_cast<float>(reach / highest_of(dtype) * model.real(0.1, 1.5)));
    zero_points.push_back(symmetric ? 0 : static_cast<std::int32_t>(model.between(-30, 30)));
  }
  return model.constant({dtype, shape, {scales, zero_points, channel_axis}});
}

Ref bias_for(RandomModel& model, Ref x, std::int64_t channels) {
  if (model.one_in(4)) return {};
  return x.quantization() ? model.constant({DType::i32, {channels}}, -3000, 3000)
                          : model.constant({DType::f32, {channels}});
}

std::optional<Encoding> result_for(RandomModel& model, Ref x) {
  return x.quantization() ? std::optional(model.encoding(true, 2)) : std::nullopt;
}

/// Sometimes adds what a backend may fuse: a residual, an activation, and another use of the value between.
Ref with_epilogue(RandomModel& model, Ref y) {
  const bool quantized = static_cast<bool>(y.quantization());
  if (!quantized && y.dtype() != DType::f32) return y;
  if (model.one_in(3)) {
    const Ref residual = model.input(model.encoding(quantized, 2).with_shape(y.shape()));
    const ops::Binary sum{ops::BinaryFunction::add, model.bounds(), result_for(model, y)};
    if (model.one_in(6)) model.output(y);
    y = model.one_in(2) ? emit(sum, {y, residual}) : emit(sum, {residual, y});
  }
  return model.one_in(4)
             ? emit(ops::Unary{.function = ops::UnaryFunction::hard_swish, .result = result_for(model, y)},
                    {y})
             : y;
}

Ref convolve(RandomModel& model, Ref x, ops::Conv op, const Shape& taps, std::int64_t outputs) {
  using enum ops::FilterLayout;
  op.layout = model.pick({oti, oit, ito, tio});
  op.bounds = model.bounds();
  if (!op.result) op.result = result_for(model, x);
  const std::int64_t inputs = x.shape()[-1] / op.groups;
  Shape shape;
  for (const char axis : to_string(op.layout)) {
    for (const std::int64_t dim : axis == 't' ? taps : Shape{axis == 'o' ? outputs : inputs})
      shape.push_back(dim);
  }
  const bool quantized = x.quantization() || model.one_in(10);
  const Ref filter =
      weights(model, shape, ops::Filter(op.layout, shape).output_axis, inputs * taps.elements(), quantized);
  return with_epilogue(model, emit(op, {x, filter, bias_for(model, x, outputs)}));
}

struct RandomWindow {
  RandomWindow(RandomModel& model, std::int64_t channels, std::int64_t widest)
      : input{model.one_in(5) ? 2 : 1} {
    window.padding = model.pick(
        {ops::Padding::given, ops::Padding::given, ops::Padding::same_upper, ops::Padding::same_lower});
    for (int axes = model.one_in(6) ? 1 : 2; axes > 0; --axes) {
      taps.push_back(model.pick({1, 1, 2, 3, 3, 3, 4, 5, 5, 7}));
      window.strides.push_back(model.pick({1, 1, 1, 2, 2, 3}));
      window.dilations.push_back(model.one_in(5) ? model.between(2, 3) : 1);
      window.before.push_back(model.one_in(2) ? taps[-1] / 2 : model.between(0, 3));
      window.after.push_back(model.one_in(2) ? taps[-1] / 2 : model.between(0, 3));
      const std::int64_t least =
          (taps[-1] - 1) * window.dilations.back() + 1 - window.before.back() - window.after.back();
      input.push_back(std::max<std::int64_t>(least, 1) + model.between(0, axes == 1 ? widest : 5));
    }
    input.push_back(channels);
  }

  ops::Window window;
  Shape taps;
  Shape input;
};

void conv(RandomModel& model) {
  const std::int64_t groups = model.one_in(4) ? model.between(2, 4) : 1;
  const RandomWindow drawn(model, groups * model.between(1, groups > 1 ? 6 : 20), 12);
  const Ref x = model.input(model.encoding(model.one_in(2)).with_shape(drawn.input));
  ops::Conv op{.window = drawn.window, .groups = groups};
  if (x.quantization() && model.one_in(6)) op.result = Encoding{model.pick({DType::f32, DType::i32})};
  const std::int64_t outputs = groups * (groups > 1 ? model.between(1, 20) : model.channels());
  model.output(convolve(model, x, op, drawn.taps, outputs));
}

void depthwise(RandomModel& model) {
  const RandomWindow drawn(model, model.channels(), 34);
  const Ref x = model.input(model.encoding(model.one_in(2)).with_shape(drawn.input));
  model.output(
      convolve(model, x, {.window = drawn.window, .groups = drawn.input[-1]}, drawn.taps, drawn.input[-1]));
}

/// Many channels under a 3x3 filter: deep sums in blocks, and Winograd's algorithm on images of several
/// sizes.
void heavy_conv(RandomModel& model) {
  const std::int64_t side = model.pick({3, 6, 8, 13, 22});
  const Shape shape{model.between(1, 2), side, side + model.between(0, 3),
                    model.between(30, side < 10 ? 130 : 40)};
  const Ref x = model.input(model.encoding(model.one_in(5)).with_shape(shape));
  const std::int64_t stride = model.one_in(5) ? 2 : 1;
  const ops::Window window{{stride, stride}, {}, {model.between(0, 2), 1}, {1, model.between(0, 2)}};
  model.output(convolve(model, x, {.window = window}, {3, 3}, model.between(17, 70)));
}

/// Images large enough to be passed from layer to layer in bands.
void chain(RandomModel& model) {
  const bool quantized = model.one_in(2);
  const Shape shape{model.between(1, 2), model.between(70, 90), model.between(60, 70) * (quantized ? 3 : 1),
                    3};
  Ref x = convolve(model, model.input(model.encoding(quantized).with_shape(shape)), {}, {1, 1},
                   model.between(23, 27));
  for (std::int64_t layers = model.between(1, 3); layers > 0; --layers) {
    const std::int64_t stride = model.one_in(3) ? model.between(2, 3) : 1;
    ops::Window window{.strides = {stride, 1}, .padding = ops::Padding::same_upper};
    if (model.one_in(4)) {
      x = emit(ops::Pool{ops::PoolFunction::max, {3, 2}, window}, {x});
    } else {
      window.dilations = {model.between(1, 2), 1};
      x = convolve(model, x, {.window = window, .groups = x.shape()[-1]}, {model.between(1, 5), 1},
                   x.shape()[-1]);
    }
  }
  model.output(
      convolve(model, x, {.window = {.padding = ops::Padding::same_upper}}, {model.between(1, 2), 1}, 2));
}

void transposed_conv(RandomModel& model) {
  const auto pair = [&](std::int64_t low, std::int64_t high) {
    return Ints{model.between(low, high), model.between(low, high)};
  };
  const Ref x = model.input(
      {DType::f32, {model.between(1, 2), model.between(3, 6), model.between(3, 9), model.between(1, 20)}});
  const ops::ConvTranspose op{.window = {pair(1, 3), pair(1, 2), pair(0, 1), pair(0, 1)},
                              .layout = model.pick({ops::FilterLayout::oti, ops::FilterLayout::iot}),
                              .extra = pair(0, 1),
                              .bounds = model.bounds()};
  const Ints taps = pair(1, 4);
  const std::int64_t outputs = model.channels();
  const Shape shape = op.layout == ops::FilterLayout::oti ? Shape{outputs, taps[0], taps[1], x.shape()[-1]}
                                                          : Shape{x.shape()[-1], outputs, taps[0], taps[1]};
  const Ref filter = model.constant({DType::f32, shape});
  model.output(emit(op, {x, filter, bias_for(model, x, outputs)}));
}

Shape matrix(std::int64_t depth, std::int64_t columns, bool transposed) {
  return transposed ? Shape{columns, depth} : Shape{depth, columns};
}

void fully_connected(RandomModel& model) {
  const std::int64_t depth = model.one_in(8) ? model.between(700, 1700) : model.channels();
  const std::int64_t columns = model.channels();
  const Shape shape{model.between(1, 2), model.between(1, 11), depth};
  const Ref x = model.input(model.encoding(model.one_in(2)).with_shape(shape));
  ops::MatMul op{model.one_in(2), model.bounds(), result_for(model, x)};
  if (x.quantization() && model.one_in(3))
    op = {op.transpose_b, {}, Encoding{model.pick({DType::f32, DType::i32})}};
  const Ref b = weights(model, matrix(depth, columns, op.transpose_b), op.transpose_b ? 0 : 1, depth,
                        x.quantization() || model.one_in(5));
  model.output(with_epilogue(model, emit(op, {x, b, bias_for(model, x, columns)})));
}

void hybrid(RandomModel& model) {
  const std::int64_t depth = model.channels();
  const std::int64_t columns = model.channels() + 8;
  const Ref x = model.input({DType::f32, {model.between(1, 20), depth}}, model.pick({-1, 0}), 1);
  const Ref b = weights(model, {columns, depth}, 0, depth, true);
  model.output(
      emit(ops::MatMul{.transpose_b = true, .may_quantize_a = true}, {x, b, bias_for(model, x, columns)}));
}

void batched_matmul(RandomModel& model) {
  const ops::MatMul op{model.one_in(2), model.bounds()};
  const std::int64_t depth = model.channels();
  const Shape right = matrix(depth, model.channels(), op.transpose_b);
  const Ref a =
      model.input({DType::f32, {model.pick({1, 2}), model.pick({1, 3}), model.between(1, 14), depth}});
  const Ref b = model.input({DType::f32, {model.pick({1, 3}), right[0], right[1]}});
  model.output(with_epilogue(model, emit(op, {a, b, bias_for(model, a, right[op.transpose_b ? 0 : 1])})));
}

void attention(RandomModel& model) {
  const Shape heads = model.shape(2, 3);
  const std::int64_t queries = model.between(1, 30);
  const std::int64_t keys = model.channels();
  const std::int64_t size = model.between(1, 20);
  const auto operand = [&](std::int64_t rows, std::int64_t columns) {
    if (model.one_in(2)) return model.input({DType::f32, {heads[0], heads[1], rows, columns}});
    const Ref tokens = model.input({DType::f32, {heads[0], rows, heads[1], columns + 2}});
    return ops::transpose(ops::slice(tokens, 3, 1, -1), {0, 2, 1, 3});
  };
  ir::Refs operands{operand(queries, size), operand(keys, size), operand(keys, model.channels())};
  if (model.one_in(2))
    operands.push_back(model.input(
        {DType::f32,
         {model.pick({std::int64_t{1}, heads[0]}), 1, model.pick({std::int64_t{1}, queries}), keys}},
        -20, 0));
  const Ref result = emit(ops::Attention{static_cast<float>(model.real(0.1, 2))}, operands);
  model.output(model.one_in(2) ? result : ops::transpose(result, {0, 2, 1, 3}));
}

void lstm(RandomModel& model) {
  const Shape shape{model.between(1, 40), model.between(1, 3), model.between(1, 20)};
  const std::int64_t units = model.between(1, 35);
  const auto state = [&] { return model.one_in(3) ? Ref() : model.input({DType::f32, {shape[1], units}}); };
  const Ref x = model.input({DType::f32, shape});
  const ir::Refs operands{x,
                          weights(model, {4 * units, shape[2]}, 0, shape[2], model.one_in(4)),
                          weights(model, {4 * units, units}, 0, units, false),
                          bias_for(model, x, 4 * units),
                          {},
                          state(),
                          state()};
  const ops::Lstm op{.recurrence = {.reverse = model.one_in(2)},
                     .cell_bounds = model.pick<ops::Bounds>({{}, {-0.5, 0.5}})};
  for (const Ref result : model.graph.add_all(op, operands)) model.output(result);
}

constexpr std::array families{
    Family{"conv", conv, 150},
    Family{"depthwise", depthwise, 150},
    Family{"heavy conv", heavy_conv, 16},
    Family{"chain", chain, 10},
    Family{"transposed conv", transposed_conv, 30},
    Family{"fully connected", fully_connected, 150},
    Family{"hybrid", hybrid, 30, 5e-2},
    Family{"batched matmul", batched_matmul, 30},
    Family{"attention", attention, 20},
    Family{"lstm", lstm, 15},
};

}  // namespace

std::span<const Family> product_families() { return families; }

}  // namespace ulna::testing
