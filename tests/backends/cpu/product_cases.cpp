// Products and recurrent layers in the forms that only `cpu` has kernels for.
#include "backends/cases.h"
#include "backends/random_products.h"
#include "ops/conv_transpose.h"
#include "ops/integer_lstm.h"
#include "ops/matmul.h"
#include "ops/normalize.h"
#include "ops/recurrent.h"
#include "ops/view.h"

namespace ulna::testing {
namespace {

/// An input of the same type and values in place of a constant, now and then.
Ref perhaps_fed(RandomModel& model, Ref constant, std::int64_t one_in = 3) {
  if (!constant || bits_of(constant.dtype()) < 8 || !model.one_in(one_in)) return constant;
  const Ref input = model.input(constant.type());
  model.inputs.back() = constant.constant();
  return input;
}

/// Draws 1 to 3 spatial axes of `input`, which gets all but its channels.
ops::Window any_window(RandomModel& model, Shape& input, Shape& taps) {
  ops::Window window;
  input = {model.between(1, 2)};
  for (std::int64_t axes = model.between(1, 3); axes > 0; --axes) {
    taps.push_back(model.pick({1, 2, 3, 3, 4}));
    window.strides.push_back(model.pick({1, 1, 2, 3}));
    window.dilations.push_back(model.one_in(5) ? 2 : 1);
    window.before.push_back(model.between(0, 1));
    window.after.push_back(model.between(0, 1));
    input.push_back(std::max<std::int64_t>(taps[-1] * window.dilations.back(), 3) + model.between(0, 3));
  }
  return window;
}

void any_conv(RandomModel& model) {
  Shape shape;
  Shape taps;
  const ops::Window window = any_window(model, shape, taps);
  const bool is_depthwise = model.one_in(3);
  const std::int64_t groups = is_depthwise ? model.between(1, 20) : model.pick({1, 1, 2});
  const std::int64_t inputs = is_depthwise ? 1 : model.between(1, 9);
  const std::int64_t outputs = groups * (is_depthwise ? 1 : model.between(1, 20));
  shape.push_back(groups * inputs);
  const Ref x = model.input(model.product_encoding().with_shape(shape));
  const bool of_shorts = x.dtype() == DType::i16;
  const auto operand = [&](Ref constant) { return of_shorts ? constant : perhaps_fed(model, constant); };
  const auto filter = [&](Shape channels, int output_axis) {
    for (const std::int64_t size : taps) channels.push_back(size);
    return operand(weights(model, channels, output_axis, inputs * taps.elements(),
                           static_cast<bool>(x.quantization()), of_shorts));
  };
  const ops::Conv conv{window, ops::FilterLayout::oit, groups, model.bounds(), model.result_for(x, 2)};
  model.output(with_epilogue(
      model, emit(conv, {x, filter({outputs, inputs}, 0), operand(bias_for(model, x, outputs))})));

  // A transposed filter's scales belong to the channels of one group.
  if (groups > 1 && x.quantization()) return;
  const ops::ConvTranspose transposed{window,         ops::FilterLayout::iot,
                                      groups,         Ints(taps.rank(), model.between(0, 1)),
                                      model.bounds(), model.result_for(x, 2)};
  model.output(with_epilogue(model, emit(transposed, {x, filter({groups * inputs, outputs / groups}, 1),
                                                      operand(bias_for(model, x, outputs))})));
}

/// Volumes with enough channels for Winograd's algorithm.
void heavy_volume(RandomModel& model) {
  const Ref x =
      model.input(model.encoding(model.one_in(2))
                      .with_shape({1, model.between(1, 4), 9, model.between(8, 13), model.between(8, 20)}));
  model.output(convolve(
      model, x, {.window = {.strides = {model.between(1, 2), 1, 1}, .padding = ops::Padding::same_upper}},
      {3, 3, 3}, model.between(16, 35)));
}

/// Filters of any size and dilation, in groups or not, with enough channels for Winograd's algorithm.
void wide_filter(RandomModel& model) {
  const std::int64_t rank = model.pick({1, 2, 2, 2, 2, 3});
  // A filter with one tap along some axis gains less, and so needs more channels.
  const std::int64_t flat_axis = rank == 2 ? model.between(-2, 1) : -1;
  const std::int64_t channels = rank == 1 || flat_axis >= 0 ? 64 : 32;
  ops::Conv op{.groups = model.pick({1, 1, 2})};
  Shape shape{model.between(1, 2)};
  Shape taps;
  for (std::int64_t axis = 0; axis < rank; ++axis) {
    const bool is_depth = rank == 3 && axis == 0;
    taps.push_back(is_depth ? 2 : axis == flat_axis ? 1 : model.between(3, rank == 1 ? 11 : 7));
    const std::int64_t dilation = op.window.dilations.emplace_back(is_depth ? 1 : model.pick({1, 1, 2, 3}));
    const std::int64_t padding = (taps[-1] - 1) * dilation;
    const std::int64_t before = op.window.before.emplace_back(model.between(0, padding));
    op.window.after.push_back(padding - before);
    shape.push_back(
        is_depth ? 1 : std::max<std::int64_t>(dilation, 2) * (rank == 1 ? 24 : 4) - model.between(0, 1));
  }
  shape.push_back(op.groups * model.between(channels - 12, channels + 1));
  const Ref x = model.input(model.encoding(model.one_in(2)).with_shape(shape));
  if (x.dtype() == DType::f32 && model.one_in(2)) {
    const std::span values = model.inputs.back().mutable_values<float>();
    values[model.between(0, std::ssize(values) - 1)] = std::numeric_limits<float>::quiet_NaN();
  }
  model.output(convolve(model, x, op, taps, op.groups * model.between(channels - 6, channels + 1)));
}

/// The last layer of a generator.
void few_outputs(RandomModel& model) {
  const RandomWindow drawn(model, model.between(3, 20), 30);
  model.output(convolve(model, model.input({DType::f32, drawn.input}), {.window = drawn.window}, drawn.taps,
                        model.pick({1, 1, 2, 3, 8})));
}

/// Dilations as large as the image.
void sparse_taps(RandomModel& model) {
  const std::int64_t groups = model.pick({1, 1, 2});
  const Ints dilations{model.between(2, 9), model.between(2, 9)};
  const ops::Window window{{model.pick({1, 1, 2}), model.pick({1, 1, 2})}, dilations, dilations, dilations};
  const Ref x = model.input(
      {DType::f32,
       {model.between(1, 2), model.between(1, 9), model.between(1, 9), groups * model.between(32, 36)}});
  model.output(
      convolve(model, x, {.window = window, .groups = groups}, {3, 3}, groups * model.between(9, 50)));
}

/// Their mean may dwarf their variance.
void group_statistics(RandomModel& model) {
  const std::int64_t group_size = model.pick({1, 1, 2, 5});
  const Shape shape{model.between(1, 2), model.between(2, 30), model.between(2, 30),
                    group_size * model.between(1, 20)};
  const double mean = model.pick({1.0, 300.0});
  const Ref x = model.input({DType::f32, shape}, mean - 1, mean + 1);
  for (const Ref result : model.graph.add_all(ops::GroupStatistics{group_size}, ir::Refs{x}))
    model.output(result);
}

/// Several groups to a vector, and depthwise filters with a multiplier.
void narrow_groups(RandomModel& model) {
  const std::int64_t groups = model.between(2, 20);
  const std::int64_t outputs = model.pick({2, 2, 3, 4, 8});
  const RandomWindow drawn(model, groups * (model.one_in(2) ? outputs : model.between(1, outputs + 1)), 20);
  const Ref x = model.input(model.encoding(model.one_in(3)).with_shape(drawn.input));
  model.output(convolve(model, x, {.window = drawn.window, .groups = groups}, drawn.taps, groups * outputs));
}

/// As in speech models, with padding that may be all on one side.
void long_depthwise(RandomModel& model) {
  const std::int64_t taps = model.between(6, 33);
  const std::int64_t dilation = model.pick({1, 1, 2});
  const std::int64_t before = model.between(0, (taps - 1) * dilation);
  const ops::Window window{{model.pick({1, 1, 2})}, {dilation}, {before}, {(taps - 1) * dilation - before}};
  const Ref x = model.input(
      model.product_encoding().with_shape({model.between(1, 2), model.between(1, 70), model.channels()}));
  model.output(convolve(model, x, {.window = window, .groups = x.shape()[-1]}, {taps}, x.shape()[-1]));
}

void two_activations(RandomModel& model) {
  const std::int64_t depth = model.channels();
  const std::int64_t columns = model.channels();
  const Encoding encoding =
      model.one_in(5) ? Encoding{model.pick({DType::i32, DType::i64})} : model.product_encoding();
  const Ref a = model.input(
      encoding.with_shape({model.pick({1, 2}), model.pick({1, 3}), model.between(1, 14), depth}), -99, 99);
  ops::MatMul op{.transpose_b = model.one_in(2), .result = model.result_for(a, 8)};
  if (a.quantization() && model.one_in(4)) op.result = Encoding{model.pick({DType::f32, DType::i32})};
  const bool is_view = model.one_in(3);
  const Shape shape = op.transpose_b != is_view ? Shape{model.pick({1, 3}), columns, depth}
                                                : Shape{model.pick({1, 3}), depth, columns};
  const Ref b =
      model.input((a.quantization() ? model.encoding_like(a) : encoding).with_shape(shape), -99, 99);
  model.output(emit(op, {a, is_view ? ops::transpose(b, {0, 2, 1}) : b}));
}

/// Weights that cannot saturate the dot product of an x86 CPU without VNNI, in panels of every width.
void small_weights(RandomModel& model) {
  const Ref a = model.input(model.encoding(true).with_shape({model.between(1, 14), model.channels()}));
  const Shape shape{model.one_in(2) ? model.between(1, 12) : model.channels(), a.shape()[1]};
  const Ref b = model.constant({DType::i4, shape, {{0.02F}, {0}, 0}});
  const ops::MatMul op{.transpose_b = true,
                       .result = model.one_in(2) ? model.encoding(true, 4) : Encoding{DType::i32}};
  model.output(emit(op, {a, b}));
}

void recurrent(RandomModel& model) {
  namespace at = ops::recurrent;
  const Shape shape{model.pick({1, 7, 110}), model.between(1, 6), model.between(1, 20)};
  // Threads share the products of the widest.
  const std::int64_t units =
      shape[0] == 7 && model.one_in(4) ? model.between(150, 160) : model.between(1, 35);
  const std::int64_t gates = model.pick({1, 3, 4});
  const std::int64_t width = gates == 4 && model.one_in(3) ? model.between(1, 20) : units;
  const auto parameter = [&](const Shape& dims) {
    const double reach = 1 / std::sqrt(static_cast<double>(dims.rank() == 2 ? dims[1] : 4));
    return perhaps_fed(model, model.constant({DType::f32, dims}, -reach, reach), 6);
  };
  const auto optional = [&](const Shape& dims) { return model.one_in(2) ? parameter(dims) : Ref(); };
  const auto state = [&](std::int64_t size) {
    return model.one_in(3) ? Ref() : model.input({DType::f32, {shape[1], size}});
  };
  ir::Refs operands{
      model.input({DType::f32, shape}),
      parameter({gates * units, shape[2]}),
      parameter({gates * units, width}),
      optional({gates * units}),
      model.one_in(3) ? model.input({DType::i32, {shape[1]}}, 0, static_cast<double>(shape[0] + 1)) : Ref(),
      state(width)};
  const ops::Recurrence recurrence{model.one_in(2), model.pick<ops::Bounds>({{}, {}, {-1, 1}}),
                                   model.pick<ops::Unary>({{ops::UnaryFunction::sigmoid},
                                                           {ops::UnaryFunction::hard_sigmoid, 0.2F, 0.5F}})};
  ir::Op op = ops::Rnn{recurrence};
  if (gates == 3) {
    op = ops::Gru{recurrence, model.one_in(2)};
    operands.push_back(optional({3 * units}));
  } else if (gates == 4) {
    op = ops::Lstm{.recurrence = recurrence, .coupling = static_cast<ops::Coupling>(model.between(0, 2))};
    operands.insert(operands.end(), {state(units), optional({3 * units})});
    operands.resize(at::layer_norm + 1);
    if (width != units)
      std::tie(operands[at::projection], operands[at::projection_bias]) =
          std::pair{parameter({width, units}), optional({width})};
    if (units > 8 && shape[0] < 10) operands[at::layer_norm] = optional({4 * units});
  }
  for (const Ref result : model.graph.add_all(op, operands)) model.output(result);
}

/// With peepholes, layer norms, a projection or a coupled input gate.
void whole_integer_lstm(RandomModel& model) {
  using Op = ops::IntegerLstm;
  const Shape shape{model.between(1, 2), model.between(1, 6), model.between(1, 20)};
  const std::int64_t units = model.between(2, 35);
  const bool projects = model.one_in(2);
  const std::int64_t width = projects ? model.between(1, 20) : units;
  const Quantization bytes(1.0F / 128, static_cast<std::int32_t>(model.between(-20, 20)));
  const auto matrix = [&](std::int64_t rows, std::int64_t depth) {
    return model.constant({DType::i8, {rows, depth}, {static_cast<float>(model.real(0.002, 0.02)), 0}});
  };
  const auto shorts = [&] { return model.constant({DType::i16, {units}, {0x1p-15F, 0}}); };
  ir::Refs operands(Op::position(Op::gates, {}));
  operands[Op::x] = model.input({DType::i8, shape, bytes});
  operands[Op::state] = model.input({DType::i8, {shape[0], width}, bytes});
  operands[Op::cell] = model.input({DType::i16, {shape[0], units}, {0x1p-11F, 0}});
  if (projects)
    std::tie(operands[Op::projection], operands[Op::projection_bias]) =
        std::pair{matrix(width, units), bias_for(model, operands[0], width)};
  const bool has_peepholes = model.one_in(2);
  const bool has_norms = model.one_in(2);
  for (int gate = model.one_in(3) ? Op::forget_gate : Op::input_gate; gate < Op::gates; ++gate) {
    operands[Op::position(gate, Op::input_weights)] = matrix(units, shape[2]);
    operands[Op::position(gate, Op::state_weights)] = matrix(units, width);
    operands[Op::position(gate, Op::bias)] = model.constant({DType::i32, {units}}, -3000, 3000);
    if (has_peepholes && gate != Op::cell_gate) operands[Op::position(gate, Op::peephole)] = shorts();
    if (has_norms) operands[Op::position(gate, Op::norm_weights)] = shorts();
  }
  const Op op{.projection_clip = model.pick({0.0F, 0.5F}),
              .sum_scales = {0x1p-12, 0x1p-12, 0x1p-12, 0x1p-12},
              .hidden = bytes};
  for (const Ref result : model.graph.add_all(op, operands)) model.output(result);
}

}  // namespace

std::span<const Family> cpu_product_families() {
  static constexpr std::array families{
      Family{"any conv", any_conv, 180},
      Family{"heavy volume", heavy_volume, 8},
      Family{"wide filter", wide_filter, 50},
      Family{"few outputs", few_outputs, 50},
      Family{"sparse taps", sparse_taps, 24},
      Family{"group statistics", group_statistics, 20},
      Family{"narrow groups", narrow_groups, 80},
      Family{"long depthwise", long_depthwise, 40},
      Family{"two activations", two_activations, 100},
      Family{"small weights", small_weights, 40},
      Family{"recurrent", recurrent, 80},
      Family{"whole integer lstm", whole_integer_lstm, 20},
  };
  return families;
}

}  // namespace ulna::testing
