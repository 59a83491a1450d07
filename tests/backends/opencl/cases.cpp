#include "backends/opencl/cases.h"

#include "backends/random_products.h"
#include "ops/assemble.h"
#include "ops/attention.h"
#include "ops/binary.h"
#include "ops/conv_transpose.h"
#include "ops/convert.h"
#include "ops/gather.h"
#include "ops/integer_lstm.h"
#include "ops/matmul.h"
#include "ops/normalize.h"
#include "ops/pool.h"
#include "ops/recurrent.h"
#include "ops/reduce.h"
#include "ops/reshape.h"
#include "ops/unary.h"
#include "ops/view.h"

namespace ulna::testing {
namespace {

void volumes(RandomModel& model) {
  const Encoding encoding = model.encoding(model.one_in(2));
  const auto result = encoding.quantization ? std::optional(model.encoding(true, 6)) : std::nullopt;
  const std::int64_t channels = model.pick({2, 8});
  const Ref x = model.input(encoding.with_shape({model.between(1, 2), 4, 5, 6, channels}));
  const ops::Window window{
      .strides = {2, 1, model.between(1, 3)}, .dilations = {1, 2, 1}, .before = {1, 0, 1}};
  const std::int64_t groups = model.pick({std::int64_t{1}, std::int64_t{2}, channels});
  const std::int64_t outputs = groups * model.between(1, 3);
  model.output(emit(ops::Conv{window, ops::FilterLayout::oit, groups, {}, result},
                    {x, model.constant(encoding.with_shape({outputs, channels / groups, 2, 2, 3}))}));
  model.output(emit(ops::ConvTranspose{window, ops::FilterLayout::iot, groups, {}, {}, result},
                    {x, model.constant(encoding.with_shape({channels, 3, 2, 2, 3}))}));
  model.output(emit(ops::Pool{static_cast<ops::PoolFunction>(model.between(0, 2)),
                              {2, 2, 3},
                              window,
                              model.one_in(2),
                              {},
                              result},
                    {x}));
  model.output(emit(ops::Pool{ops::PoolFunction::average, {4, 5, 6}, {}, false, {}, result}, {x}));
}

/// Its filter is an input, in each of the layouts.
void fed_filter(RandomModel& model) {
  using enum ops::FilterLayout;
  const Encoding encoding = model.encoding(model.one_in(2));
  const auto result = encoding.quantization ? std::optional(model.encoding(true, 6)) : std::nullopt;
  const std::int64_t groups = model.between(1, 3);
  const std::int64_t i = model.pick({1, 4});
  const std::int64_t o = groups * model.pick({1, 3, 4});
  const Ref x = model.input(encoding.with_shape({2, 5, 6, groups * i}));
  for (const auto& [layout, shape] : {std::pair(oti, Shape{o, 2, 3, i}),
                                      {oit, {o, i, 2, 3}},
                                      {ito, {i, 2, 3, o}},
                                      {tio, {2, 3, i, o}},
                                      {iot, {i, o, 2, 3}}})
    model.output(emit(ops::Conv{{.strides = {1, 2}, .before = {1, 1}}, layout, groups, {}, result},
                      {x, model.input(encoding.with_shape(shape))}));
}

/// A depthwise convolution that is small enough to be computed inside the next kernel.
void separable(RandomModel& model) {
  const std::int64_t channels = model.pick({3, 4, 8});
  const Ref x = model.input({DType::f32, {2, 3, model.between(3, 6), 5, channels}});
  const ops::Window window{.strides = {1, model.between(1, 2), 2},
                           .dilations = {1, 1, model.between(1, 2)},
                           .padding = model.pick({ops::Padding::same_upper, ops::Padding::same_lower})};
  const Ref bias = model.one_in(3) ? Ref() : model.constant({DType::f32, {channels}});
  const Ref y = emit(ops::Conv{window, ops::FilterLayout::oit, channels, model.bounds()},
                     {x, model.constant({DType::f32, {channels, 1, 2, model.between(1, 3), 2}}), bias});
  model.output(emit(ops::MatMul{}, {y, model.constant({DType::f32, {channels, 6}})}));
}

void indices_and_norms(RandomModel& model) {
  const Ref x = model.input({DType::f32, {3, 4, model.pick({5, 8})}});
  model.output(emit(ops::GatherElements{1}, {x, model.input({DType::i64, {2, 7, 4}}, -4, 4)}));
  model.output(emit(ops::Gather{model.between(1, 2), 1}, {x, model.input({DType::i32, {3, 2}}, -4, 4)}));
  model.output(emit(ops::GatherND{1}, {x, model.input({DType::i32, {3, 2, model.between(1, 2)}}, -4, 4)}));
  model.output(emit(ops::LocalResponseNorm{model.between(0, 3), model.between(0, 3), 1, 0.3F, 0.75F}, {x}));
  model.output(ops::normalize_groups(x, 2, 1e-3F));
  model.output(emit(ops::ArgExtreme{true, 0}, {model.input({DType::u8, {model.between(200, 900), 2}})}));
}

void lstm_with_everything(RandomModel& model) {
  const std::int64_t units = model.between(2, 20);
  const std::int64_t outputs = model.between(1, 9);
  const auto weights = [&](const Shape& shape) { return model.constant({DType::f32, shape}); };
  const ir::Refs operands{model.input({DType::f32, {4, 2, 3}}),
                          weights({4 * units, 3}),
                          weights({4 * units, outputs}),
                          weights({4 * units}),
                          {},
                          model.input({DType::f32, {2, outputs}}),
                          {},
                          weights({3 * units}),
                          weights({outputs, units}),
                          weights({outputs}),
                          units > 4 ? weights({4 * units}) : Ref()};
  const ops::Lstm op{.recurrence = {.gate_bounds = {-2, 2}},
                     .coupling = static_cast<ops::Coupling>(model.between(0, 2)),
                     .projection_bounds = {-1, 1}};
  for (const Ref result : model.graph.add_all(op, operands)) model.output(result);
}

void integer_lstm_with_everything(RandomModel& model, bool has_norm) {
  using ops::IntegerLstm;
  const std::int64_t units = model.between(1, 20);
  const std::int64_t width = model.between(1, 9);
  const auto weights = [&](const Shape& shape) { return model.constant({DType::i8, shape, {0.01F, 0}}); };
  ir::Refs operands(IntegerLstm::position(IntegerLstm::gates, {}));
  operands[IntegerLstm::x] = model.input({DType::i8, {2, 5, 7}, {1.0F / 128, 3}});
  operands[IntegerLstm::state] = model.input({DType::i8, {2, width}, {1.0F / 64, -5}});
  operands[IntegerLstm::cell] = model.input({DType::i16, {2, units}, {0x1p-13F, 0}});
  operands[IntegerLstm::projection] = weights({width, units});
  operands[IntegerLstm::projection_bias] = model.constant({DType::i32, {width}}, -999, 999);
  for (int gate = model.one_in(2) ? 1 : 0; gate < IntegerLstm::gates; ++gate) {
    operands[IntegerLstm::position(gate, IntegerLstm::input_weights)] = weights({units, 7});
    operands[IntegerLstm::position(gate, IntegerLstm::state_weights)] = weights({units, width});
    operands[IntegerLstm::position(gate, IntegerLstm::bias)] =
        model.constant({DType::i32, {units}}, -9999, 9999);
    if (has_norm)
      operands[IntegerLstm::position(gate, IntegerLstm::norm_weights)] =
          model.constant({DType::i16, {units}, {3e-5F, 0}});
    if (gate != IntegerLstm::cell_gate)
      operands[IntegerLstm::position(gate, IntegerLstm::peephole)] =
          model.constant({DType::i16, {units}, {1e-5F, 0}});
  }
  const IntegerLstm op{.projection_clip = model.pick({0.0F, 0.9F}),
                       .sum_scales = {1e-3, 2e-3, 3e-4, 5e-4},
                       .hidden = {1.0F / 128, 7}};
  for (const Ref result : model.graph.add_all(op, operands)) model.output(result);
}

/// Quotients that lie at or next to a half, where a division that is off by one place rounds the other way.
void near_ties(RandomModel& model) {
  const Encoding encoding{DType::i16, {static_cast<float>(model.real(0.001, 3)), 0}};
  const Ref x = model.input({DType::f32, {30'000}});
  std::vector<float> values;
  for (int step = -5000; step < 5000; ++step) {
    const float tie = (static_cast<float>(step) + 0.5F) * encoding.quantization.scale();
    values.insert(values.end(), {std::nextafter(tie, -1e9F), tie, std::nextafter(tie, 1e9F)});
  }
  write(model.inputs[0], values);
  model.output(ops::recode(x, encoding));
  const Encoding scores{DType::i16, {static_cast<float>(model.real(1, 2) / 32768), 0}};
  model.output(emit(ops::Softmax{.result = scores}, {model.input({DType::i8, {4000, 3}, {0.02F, 0}})}));
}

/// Floors of quotients at or next to whole numbers, and arithmetic on values too wide for a table.
void exact_quotients(RandomModel& model) {
  using enum ops::BinaryFunction;
  const auto divisor = static_cast<float>(model.real(-3, 3));
  const Ref x = model.input({DType::f32, {3000}});
  std::vector<float> values;
  for (int whole = -500; whole < 500; ++whole) {
    const float product = (static_cast<float>(whole) + (whole >= 0 ? 1.0F : 0.0F)) * divisor;
    values.insert(values.end(), {std::nextafter(product, -1e9F), product, std::nextafter(product, 1e9F)});
  }
  write(model.inputs[0], values);
  model.output(emit(ops::Binary{floor_divide}, {x, model.graph.constant(Tensor({}, std::vector{divisor}))}));
  const auto wide = [&] {
    return ops::Encoding{DType::i16, {static_cast<float>(model.real(1, 2) / 4096), 0}};
  };
  const Ref a = model.input(wide().with_shape({9999}));
  const Ref b = model.input(wide().with_shape({9999}));
  for (const ops::BinaryFunction function : {divide, minimum, maximum, prelu})
    model.output(emit(ops::Binary{.function = function, .result = wide()}, {a, b}));
}

/// Layers in a row, so that halves are stored and read, with elementwise work before and after them.
void half_layers(RandomModel& model) {
  const std::int64_t channels = model.pick({8, 24, 20, 64});
  const auto layer = [&](Ref x, std::int64_t size, std::int64_t outputs, std::int64_t groups) {
    const Shape shape{outputs, size, size, x.shape()[-1] / groups};
    const double reach = 2 / std::sqrt(static_cast<double>(shape.elements()) / static_cast<double>(outputs));
    const std::int64_t stride = model.pick({1, 1, 2});
    const ops::Conv op{{.strides = {stride, stride}, .padding = ops::Padding::same_upper},
                       ops::FilterLayout::oti,
                       groups,
                       model.bounds()};
    return emit(
        op, {x, model.constant({DType::f32, shape}, -reach, reach), model.constant({DType::f32, {outputs}})});
  };
  Ref x =
      layer(model.input({DType::f32, {model.between(1, 3), model.between(5, 20), 11, 3}}), 3, channels, 1);
  x = layer(layer(x, 3, channels, channels), model.pick({1, 3}), 8 * model.between(1, 12),
            model.pick({1, 1, 2}));
  if (model.one_in(2)) x = ops::multiply(x, ops::reduce(ops::ReduceFunction::mean, x, {1, 2}, true));
  model.output(layer(x, 1, model.channels(), 1));
}

Ref dense(RandomModel& model, Ref x, std::int64_t columns, bool transposed = false) {
  const std::int64_t depth = x.shape()[-1];
  const double reach = 2 / std::sqrt(static_cast<double>(depth));
  return emit(ops::MatMul{.transpose_b = transposed},
              {x,
               model.constant({DType::f32, transposed ? Shape{columns, depth} : Shape{depth, columns}},
                              -reach, reach),
               model.constant({DType::f32, {columns}})});
}

/// A norm, three products of its result, attention over their heads, and a product of those joined again.
void encoder_layer(RandomModel& model) {
  const std::int64_t batch = model.between(1, 2);
  const std::int64_t tokens = model.pick({3, 17, 70, 150});
  const std::int64_t heads = model.between(1, 3);
  const std::int64_t size = model.pick({6, 16, 36, 64});
  const std::int64_t width = 8 * model.between(1, 14);
  const Ref x = dense(model, model.input({DType::f32, {batch, tokens, 5}}), width);
  const auto vector = [&] { return model.one_in(4) ? Ref() : model.constant({DType::f32, {width}}); };
  const Ref normal =
      emit(ops::Normalize{.axes = 1, .epsilon = 1e-5F, .centre = !model.one_in(3)}, {x, vector(), vector()});
  const bool transposed = model.one_in(2);
  const auto by_head = [&] {
    return ops::transpose(
        ops::reshape(dense(model, normal, heads * size, transposed), {batch, tokens, heads, size}),
        {0, 2, 1, 3});
  };
  ir::Refs operands{by_head(), by_head(), by_head()};
  if (model.one_in(2))
    operands.push_back(model.input({DType::f32, {batch, 1, model.pick({1L, tokens}), tokens}}, -4, 0));
  const Ref mixed = emit(ops::Attention{0.2F}, operands);
  model.output(ops::add(
      x,
      dense(model, ops::reshape(ops::transpose(mixed, {0, 2, 1, 3}), {batch, tokens, heads * size}), width)));
}

void byte_attention(RandomModel& model) {
  const std::int64_t heads = model.between(1, 3);
  const std::int64_t keys = model.pick({1, 9, 70, 150});
  const std::int64_t size = model.pick({3, 8});
  const auto bytes = [&](const Shape& shape) { return model.input(model.encoding(true).with_shape(shape)); };
  const bool transposed = model.one_in(2);
  const Ref q = bytes({2, heads, model.between(1, 9), size});
  const Ref k = bytes(transposed ? Shape{2, heads, keys, size} : Shape{2, heads, size, keys});
  const Ref scores = emit(ops::MatMul{.transpose_b = transposed, .result = model.encoding(true, 2)}, {q, k});
  const Ref shares = emit(ops::Softmax{.beta = 2, .result = model.encoding(true, 0.3)}, {scores});
  const Ref mixed = emit(ops::MatMul{.result = model.encoding(true)},
                         {shares, bytes({2, heads, keys, model.pick({5, 12})})});
  model.output(model.one_in(2) ? mixed : ops::transpose(mixed, {0, 2, 1, 3}));
}

/// A rounding of the norm's result may go either way, so the product's is a float.
void byte_norm(RandomModel& model) {
  const std::int64_t width = 8 * model.between(4, 30);
  const Ref x =
      ops::recode(model.input(model.encoding(true).with_shape({2, model.between(1, 20), width})), {});
  const Ref normal =
      emit(ops::Normalize{.axes = 1, .epsilon = 1e-5F}, {x, model.constant({DType::f32, {width}})});
  const Ref weights = model.constant({DType::i8, {width, model.between(8, 40)}, {0.01F, 0}});
  model.output(
      emit(ops::MatMul{.result = Encoding{}}, {ops::recode(normal, model.encoding(true, 2)), weights}));
}

/// The mean of each row is far greater than its deviation.
void norm_of_a_large_mean(RandomModel& model) {
  const Ref x = model.input({DType::f32, {model.between(1, 40), 8 * model.between(1, 50)}}, 99, 101);
  model.output(dense(model, emit(ops::Normalize{.axes = 1, .epsilon = 1e-5F}, {x}), model.channels()));
}

/// Queries that see no key, a NaN among the keys that `keep` hides, and one that a query sees.
void masked_attention(RandomModel& model) {
  const std::int64_t keys = model.pick({4, 40, 140});
  const Ref q = model.input({DType::f32, {1, 2, 9, 8}});
  const Ref k = model.input({DType::f32, {1, 2, keys, 8}});
  model.inputs.back().mutable_values<float>()[8] = std::numeric_limits<float>::quiet_NaN();
  const Ref v = model.input({DType::f32, {1, 2, keys, 12}});
  const Ref keep = model.input({DType::boolean, {9, keys}});
  const Ref mask = model.input({DType::f32, {9, keys}});
  std::ranges::fill(model.inputs.back().mutable_values<float>().first(keys),
                    -std::numeric_limits<float>::infinity());
  model.output(
      emit(ops::Attention{0.3F, model.one_in(3) ? std::nullopt : std::optional(model.pick({0.0F, 0.5F}))},
           {q, k, v, mask, keep}));
}

Ref convolved(RandomModel& model, Ref x, std::int64_t size, std::int64_t outputs,
              const std::optional<Encoding>& result = {}) {
  const Shape shape{outputs, size, size, x.shape()[-1]};
  const double reach = 2 / std::sqrt(static_cast<double>(size * size * x.shape()[-1]));
  const ops::Conv op{
      {.padding = ops::Padding::same_upper}, ops::FilterLayout::oti, 1, model.bounds(), result};
  return emit(
      op, {x, model.constant(model.encoding(result.has_value(), reach).with_shape(shape), -reach, reach)});
}

/// A block as YOLO's have: a split, layers over one of its parts, and all of those side by side, twice over.
void joined_branches(RandomModel& model, bool quantized) {
  const std::optional result = quantized ? std::optional(model.encoding(true, 3)) : std::nullopt;
  const std::int64_t half = model.pick({8, 16, 32});
  const Ref x =
      model.input(model.encoding(quantized).with_shape({model.between(1, 2), 5, model.between(3, 9), 3}));
  const Ref whole = convolved(model, x, 3, 2 * half, result);
  const Ref second = ops::slice(whole, 3, half, 2 * half);
  const Ref inner = convolved(model, second, 3, half, result);
  const Ref joined = ops::concat({ops::slice(whole, 3, 0, half), second, inner}, 3);
  const Ref outer = ops::concat({convolved(model, inner, 1, 16, result), joined}, 3);
  model.output(model.one_in(3) ? outer : convolved(model, outer, 1, model.channels(), result));
  model.output(convolved(model, joined, 1, 8, result));
}

/// An inverted bottleneck, whose depthwise layer is fused into the product that follows it.
void byte_bottleneck(RandomModel& model) {
  const std::int64_t channels = model.pick({6, 16, 24});
  const Ref x =
      model.input(model.encoding(true).with_shape({model.between(1, 2), 5, model.between(3, 9), 3}));
  const Ref wide = convolved(model, x, 1, channels, model.encoding(true, 3));
  const ops::Window window{.strides = {1, model.between(1, 2)}, .padding = ops::Padding::same_upper};
  const Ref filtered =
      emit(ops::Conv{window, ops::FilterLayout::oit, channels, model.bounds(), model.encoding(true, 3)},
           {wide, weights(model, {channels, 1, 3, 3}, 0, 9, true), bias_for(model, wide, channels)});
  model.output(convolved(model, filtered, 1, 8, model.encoding(true, 3)));
}

/// A small depthwise layer gets a kernel of its own if its input is not stored, as this slice is not.
void byte_depthwise(RandomModel& model) {
  const std::int64_t channels = model.pick({3, 8});
  const Ref x = ops::slice(model.input(model.encoding(true).with_shape({2, 8, 9, channels})), 1, 1, 8);
  const ops::Window window{.strides = {1, model.between(1, 2)}, .padding = ops::Padding::same_upper};
  model.output(
      emit(ops::Conv{window, ops::FilterLayout::oit, channels, model.bounds(), model.encoding(true, 3)},
           {x, weights(model, {channels, 1, 3, 3}, 0, 9, true), bias_for(model, x, channels)}));
}

/// Large enough for Winograd's algorithm, which must leave an infinity as it is.
void wide_convolution(RandomModel& model) {
  const Ref x = model.input({DType::f32, {1, model.between(15, 16), model.between(15, 16), 112}});
  if (model.one_in(2))
    model.inputs.back().mutable_values<float>()[std::size_t{112} * 20] =
        std::numeric_limits<float>::infinity();
  const ops::Conv op{
      {.before = {1, model.between(0, 2)}, .after = {1, 1}}, ops::FilterLayout::oit, 1, model.bounds()};
  model.output(
      emit(op, {x, model.constant({DType::f32, {108, 112, 3, 3}}), model.constant({DType::f32, {108}})}));
}

void long_depthwise(RandomModel& model) {
  const std::int64_t channels = model.pick({3, 8});
  const ops::Window window{.strides = {1, model.between(1, 2)},
                           .dilations = {model.between(1, 2), 1},
                           .padding = ops::Padding::same_upper};
  model.output(
      emit(ops::Conv{window, ops::FilterLayout::oit, channels},
           {model.input({DType::f32, {2, 9, 13, channels}}),
            model.constant({DType::f32, {channels, 1, model.pick({1, 5, 7, 11}), model.pick({7, 31})}})}));
}

void gru(RandomModel& model) {
  const std::int64_t units = model.between(1, 40);
  const auto weights = [&](const Shape& shape) { return model.constant({DType::f32, shape}); };
  const ops::Gru op{{.reverse = model.one_in(2), .gate_bounds = {-2, 2}}, model.one_in(2)};
  const ir::Refs operands{model.input({DType::f32, {4, 2, 3}}),
                          weights({3 * units, 3}),
                          weights({3 * units, units}),
                          weights({3 * units}),
                          {},
                          model.input({DType::f32, {2, units}}),
                          model.one_in(3) ? Ref() : weights({3 * units})};
  for (const Ref result : model.graph.add_all(op, operands)) model.output(result);
}

}  // namespace

std::span<const Family> opencl_families() {
  static constexpr std::array families{
      Family{"volumes", volumes, 50},
      Family{"fed filter", fed_filter, 75},
      Family{"separable", separable, 50},
      Family{"indices and norms", indices_and_norms, 25},
      Family{"lstm with everything", lstm_with_everything, 25},
      Family{"integer lstm with everything",
             [](RandomModel& model) { integer_lstm_with_everything(model, false); }, 25},
      Family{"integer lstm with norms", [](RandomModel& model) { integer_lstm_with_everything(model, true); },
             50},
      Family{"exact quotients", exact_quotients, 25},
      Family{"near ties", near_ties, 25},
      Family{"half layers", half_layers, 75, 1e-2, Precision::fp16},
      Family{"encoder layer", encoder_layer, 50},
      Family{"half encoder layer", encoder_layer, 50, 1e-2, Precision::fp16},
      Family{"byte attention", byte_attention, 150},
      Family{"byte norm", byte_norm, 100, 5e-3},
      Family{"norm of a large mean", norm_of_a_large_mean, 25},
      Family{"masked attention", masked_attention, 50},
      Family{"half masked attention", masked_attention, 25, 1e-2, Precision::fp16},
      Family{"half branches", [](RandomModel& model) { joined_branches(model, false); }, 50, 1e-2,
             Precision::fp16},
      Family{"byte branches", [](RandomModel& model) { joined_branches(model, true); }, 50},
      Family{"byte bottleneck", byte_bottleneck, 100},
      Family{"byte depthwise", byte_depthwise, 75},
      Family{"wide convolution", wide_convolution, 25},
      Family{"long depthwise", long_depthwise, 50},
      Family{"gru", gru, 50},
  };
  return families;
}

}  // namespace ulna::testing
