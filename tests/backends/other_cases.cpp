#include <numeric>

#include "backends/cases.h"
#include "ops/assemble.h"
#include "ops/binary.h"
#include "ops/convert.h"
#include "ops/detection.h"
#include "ops/gather.h"
#include "ops/look_up.h"
#include "ops/normalize.h"
#include "ops/pool.h"
#include "ops/reduce.h"
#include "ops/reshape.h"
#include "ops/resize.h"
#include "ops/unary.h"
#include "ops/view.h"

namespace ulna::testing {
namespace {

/// Small axes and then channels; now and then enough elements for several threads.
Shape any_shape(RandomModel& model, int least_rank = 1) {
  Shape shape = model.shape(static_cast<int>(model.between(least_rank - 1, 3)), 5);
  shape.push_back(model.channels());
  if (model.one_in(25)) shape[model.between(0, shape.rank() - 1)] *= 80'000 / shape.elements() + 1;
  return shape;
}

Ref input_of_any_type(RandomModel& model, const Shape& shape) {
  return model.one_in(4) ? model.input({model.pick({DType::i16, DType::i64, DType::boolean}), shape}, -99, 99)
                         : float_or_byte_input(model, shape);
}

void unary(RandomModel& model) {
  using enum ops::UnaryFunction;
  const Shape shape = any_shape(model);
  const Ref x = float_or_byte_input(model, shape, model.pick({0.001, 1.0, 8.0}));
  for (const auto function : {abs, negate, square, sqrt, rsqrt, reciprocal, exp, log, erf, tanh, sigmoid,
                              silu, gelu, gelu_tanh, hard_sigmoid, hard_swish, leaky_relu, elu}) {
    model.output(emit(ops::Unary{function, 0.3F, 0.4F, model.result_for(x)}, {x}));
  }
  model.output(emit(ops::Clamp{model.bounds(), model.result_for(x)}, {x}));
  if (x.quantization())
    model.output(emit(ops::LookUp{}, {x, model.constant(model.encoding(true).with_shape({256}))}));
}

void binary(RandomModel& model) {
  using enum ops::BinaryFunction;
  const Shape shape =
      model.one_in(5) ? Shape{model.between(130, 200), model.between(2, 9)} : any_shape(model);
  const bool quantized = model.one_in(2);
  const auto operand = [&] {
    return TensorType{
        model.encoding(quantized, model.pick({0.02, 1.0, 1.0})).with_shape(model.broadcastable_to(shape))};
  };
  ir::Refs operands{model.input(operand()),
                    model.one_in(3) ? model.constant(operand()) : model.input(operand())};
  if (model.one_in(2)) std::swap(operands[0], operands[1]);
  for (const auto function : {add, subtract, multiply, divide, minimum, maximum, squared_difference, prelu}) {
    if (quantized && function >= divide && !model.one_in(20)) continue;
    model.output(emit(
        ops::Binary{function, model.bounds(), model.result_for(operands[0], model.pick({0.01, 2.0, 2.0}))},
        operands));
  }
}

void recode(RandomModel& model) {
  const Shape shape = any_shape(model);
  const Ref x = float_or_byte_input(model, shape, 2);
  const Ref bytes = ops::recode(x, model.encoding(true));
  const Ref stored = ops::reinterpret(bytes, {bytes.dtype()});
  model.output(stored);
  model.output(ops::recode(ops::reinterpret(stored, model.encoding(true)), {DType::f32}));
  // The same numbers with the other sign, which takes no work at all.
  const bool is_signed = bytes.dtype() == DType::i8;
  const Quantization shifted(bytes.quantization().scale(),
                             bytes.quantization().zero_point() + (is_signed ? 128 : -128));
  model.output(ops::recode(bytes, {is_signed ? DType::u8 : DType::i8, shifted}));
}

void flags_and_indices(RandomModel& model) {
  const Shape shape = any_shape(model);
  const DType dtype = model.pick({DType::f32, DType::i32, DType::i64, DType::u8});
  const auto operand = [&] { return model.input({dtype, model.broadcastable_to(shape)}, -3, 3); };
  const ir::Refs operands{operand(), operand()};
  const Ref holds = emit(ops::Compare{static_cast<ops::Relation>(model.between(0, 5))}, operands);
  const Ref chosen = ops::select(holds, operands[0], operands[1]);
  model.output(chosen);
  model.output(
      emit(ops::Cast{dtype == DType::f32 ? DType::boolean
                                         : model.pick({DType::f32, DType::i32, DType::i64, DType::u8})},
           {chosen}));
  model.output(ops::cast(holds, DType::f32));
  using enum ops::BinaryFunction;
  model.output(ops::binary(model.pick({bit_and, bit_or}), holds,
                           ops::compare(ops::Relation::less, operands[0], chosen)));
  if (dtype == DType::i32 || dtype == DType::i64)
    model.output(ops::binary(model.pick({add, subtract, multiply}), operands[0], operands[1]));
  if (dtype == DType::i32)
    model.output(ops::binary(floor_divide, operands[0], model.constant({dtype, {}}, 1, 4)));
  model.output(emit(ops::ArgExtreme{model.one_in(2), model.between(0, shape.rank() - 1)},
                    {float_or_byte_input(model, shape)}));
  const double reach = model.pick({1e-5, 1.0, 1e5});
  model.output(ops::cast(ops::cast(model.input({DType::f32, shape}, -reach, reach), DType::f16), DType::f32));
}

void pool(RandomModel& model) {
  ops::Pool op{.function = model.pick({ops::PoolFunction::max, ops::PoolFunction::average}),
               .count_padding = model.one_in(2),
               .bounds = model.bounds()};
  op.window.padding = model.pick({ops::Padding::given, ops::Padding::same_upper});
  op.window.round_up = model.one_in(3);
  Shape shape{model.between(1, 2)};
  for (int axes = model.one_in(6) ? 1 : 2; axes > 0; --axes) {
    const std::int64_t size = op.size.emplace_back(model.between(1, 4));
    op.window.strides.push_back(model.between(1, 3));
    op.window.dilations.push_back(model.one_in(5) ? 2 : 1);
    op.window.before.push_back(model.between(0, size - 1));
    op.window.after.push_back(model.between(0, size - 1));
    shape.push_back(size * op.window.dilations.back() + model.between(0, 9));
  }
  shape.push_back(model.one_in(10) ? 270 : model.channels());
  const Ref x = op.function == ops::PoolFunction::max
                    ? float_or_byte_input(model, shape)
                    : model.input(model.product_encoding().with_shape(shape));
  if (op.function != ops::PoolFunction::max) op.result = model.result_for(x);
  model.output(emit(op, {x}));
}

void reduce(RandomModel& model) {
  using enum ops::ReduceFunction;
  const Shape shape = any_shape(model);
  // Positive, since a sum that cancels has no relative accuracy to compare.
  const Ref x = model.input(model.encoding(model.one_in(2)).with_shape(shape), 0, 1);
  const std::int64_t first = model.between(0, x.rank() - 1);
  Ints axes(model.between(1, x.rank() - first));
  std::iota(axes.rbegin(), axes.rend(), model.one_in(2) ? first : first - x.rank());
  for (const auto function : {sum, mean, max}) {
    const ops::Reduce op{function, model.one_in(2),
                         function == max ? std::nullopt : model.result_for(x, function == sum ? 8 : 1)};
    model.output(emit(op, {x, ops::integer_list(model.graph, axes)}));
  }
}

void softmax(RandomModel& model) {
  const Shape shape =
      model.one_in(4) ? Shape{model.between(16, 300), model.between(1, 16)} : any_shape(model);
  const double reach = model.pick({4, 200});
  const Ref x = model.input(model.product_encoding(reach).with_shape(shape), -reach, reach);
  ops::Softmax op{x.quantization() ? -1 : model.between(0, x.rank() - 1), model.pick({1.0F, 0.5F})};
  if (is_byte(x.dtype()))
    op.result = model.pick<Encoding>({{DType::u8, {1.0F / 256, 0}}, {DType::i8, {1.0F / 256, -128}}});
  if (x.dtype() == DType::i16) op.result = Encoding{DType::i16, {1.0F / 32768, 0}};
  model.output(emit(op, {x}));
}

void detection(RandomModel& model) {
  const std::int64_t boxes = model.between(1, 60);
  const ops::DetectionPostProcess op{.classes = model.between(1, 20),
                                     .most_detections = model.between(1, 8),
                                     .per_class = model.one_in(2),
                                     .most_per_class = model.between(1, 3),
                                     .classes_per_detection = model.between(1, 2),
                                     .least_score = 0.5,
                                     .most_overlap = 0.3F};
  const ir::Refs operands{model.input({DType::f32, {1, boxes, 4}}),
                          model.input({DType::f32, {1, boxes, op.classes + model.between(0, 1)}}),
                          model.constant({DType::f32, {boxes, 4}}, 0.2, 1)};
  for (const Ref result : model.graph.add_all(op, operands)) model.output(result);
}

void normalize(RandomModel& model) {
  Shape shape = any_shape(model, 2);
  // Kernels take rows in vectors of 4 or 8, and share the long ones out.
  if (model.one_in(2))
    shape = {model.between(1, 3), model.between(1, 3), model.pick<std::int64_t>({4, 12, 96, 772, 2048})};
  const Ref x = model.input({DType::f32, shape}, 0, 3);
  const ops::Normalize op{model.between(1, 2), 1e-3F, !model.one_in(3)};
  const auto parameter = [&] {
    return model.one_in(3) ? Ref() : model.constant({DType::f32, {op.row_length(x.shape())}});
  };
  model.output(emit(op, {x, parameter(), parameter()}));
}

void resize(RandomModel& model) {
  using enum ops::Coordinates;
  const Shape shape{model.between(1, 2), model.between(1, 9), model.between(1, 9), model.channels()};
  const Ref x = float_or_byte_input(model, shape);
  const std::int64_t height = model.between(1, 2);
  const ops::Resize op{{height, height + 1},
                       model.pick({ops::Interpolation::linear, ops::Interpolation::nearest}),
                       model.pick({half_pixel, align_corners, asymmetric})};
  model.output(emit(op, {x, ops::integer_list(model.graph, {model.between(1, 20), model.between(1, 20)})}));
}

void views(RandomModel& model) {
  const Ref x = input_of_any_type(model, any_shape(model));
  Ints order(x.rank());
  std::iota(order.begin(), order.end(), 0);
  for (std::int64_t& axis : order) std::swap(axis, order[model.between(0, x.rank() - 1)]);
  const Ref transposed = emit(ops::Transpose{order}, {x});
  model.output(ops::reshape(transposed, {-1}));
  model.output(emit(ops::Reshape{}, {x, ops::integer_list(model.graph, {1, -1})}));

  const std::int64_t axis = model.between(0, x.rank() - 1);
  const std::int64_t step = model.pick({1, 1, 2, -1, -3});
  const Ref sliced = ops::slice(x, axis, model.between(0, x.shape()[axis] - 1),
                                step > 0 ? ops::Slice::unbounded : -ops::Slice::unbounded, step);
  model.output(ops::concat({sliced, ops::slice(x, axis, 0, 0), x, model.constant(sliced.type())}, axis));
  const Ref small = model.input(ops::with_shape(x, model.broadcastable_to(x.shape())));
  model.output(ops::broadcast_to(small, ops::shape_of(x)));
  const auto extent = static_cast<double>(x.shape()[axis]);
  model.output(ops::gather(
      x, model.input({model.pick({DType::i32, DType::i64}), model.shape(2, 3)}, -extent, extent), axis));
  const auto least = static_cast<double>(std::ranges::min(x.shape()));
  model.output(
      emit(ops::GatherND{}, {x, model.input({DType::i32, {3, model.between(1, x.rank())}}, -least, least)}));
}

void planes(RandomModel& model) {
  const Shape shape{model.between(1, 2), model.between(2, 4), model.between(1, 3), model.between(1, 40)};
  model.output(ops::transpose(model.input({DType::f32, shape}), {0, 2, 3, 1}));
}

/// Views of views, which a backend may compose and leave uncopied.
void chained_views(RandomModel& model) {
  Ref x = input_of_any_type(model, {model.pick({1, 2, 4}), 6, model.pick({1, 3, 8}), 12});
  for (int step = 0; step < 6 && x.rank() > 0; ++step) {
    const std::int64_t axis = model.between(0, x.rank() - 1);
    Ints order(x.rank());
    std::iota(order.begin(), order.end(), 0);
    std::swap(order[axis], order[model.between(0, x.rank() - 1)]);
    Ints factors{x.shape().elements()};
    for (const std::int64_t factor : {model.between(1, 4), model.between(1, 6), model.between(1, 3)}) {
      if (factors.front() % factor != 0) continue;
      factors.front() /= factor;
      factors.push_back(factor);
    }
    switch (model.between(0, 4)) {
      case 0: x = ops::transpose(x, order); break;
      case 1:
        x = ops::slice(x, axis, model.between(0, x.shape()[axis] / 2),
                       x.shape()[axis] / 2 + model.between(1, 9), model.between(1, 2));
        break;
      case 2:
        x = ops::gather(x, model.graph.constant(Tensor({}, Ints{model.between(-1, x.shape()[axis] - 1)})),
                        axis);
        break;
      default: x = ops::reshape(x, factors);
    }
    if (model.one_in(4)) model.output(model.one_in(2) || x.rank() == 0 ? x : ops::concat({x, x}, -1));
    if (model.one_in(8) && x.dtype() == DType::f32) x = ops::add(x, x);
  }
  model.output(x);
}

void pad(RandomModel& model) {
  const Ref x = input_of_any_type(model, any_shape(model));
  const ops::Pad op{model.one_in(2) ? ops::PadMode::constant
                                    : static_cast<ops::PadMode>(model.between(1, 4))};
  Ints amounts(2 * static_cast<std::size_t>(x.rank()));
  for (std::size_t i = 0; i < amounts.size(); ++i) {
    amounts[i] = model.one_in(2)
                     ? 0
                     : model.between(x.shape()[static_cast<std::int64_t>(i) % x.rank()] > 2 ? -1 : 0, 3);
  }
  const Ref value = model.one_in(2)   ? Ref()
                    : model.one_in(2) ? model.constant(ops::with_shape(x, {}))
                                      : model.input(ops::with_shape(x, {}));
  model.output(emit(op, {x, ops::integer_list(model.graph, amounts), value}));
}

/// Infinities, NaN, zeros and extremes must come out as the reference has them.
void special_values(RandomModel& model) {
  using enum ops::UnaryFunction;
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const Ref x = model.input({DType::f32, {1}});
  constexpr std::array values{0.0,   -0.0,   1e-30, -1e-30,   88.5,
                              100.0, 1500.0, 3e38,  infinity, std::numeric_limits<double>::quiet_NaN()};
  write(model.inputs[0], std::vector{values[model.between(0, values.size() - 1)]});
  for (const auto function : {sqrt, exp, log, erf, tanh, sigmoid, silu, gelu, gelu_tanh, hard_swish})
    model.output(ops::unary(function, x));
  for (const auto function : {erf, tanh, hard_sigmoid})
    model.output(ops::unary(function, ops::unary(negate, x)));
  model.output(ops::clamp(x, {0, 6}));
  model.output(ops::binary(ops::BinaryFunction::maximum, ops::scalar_like(x, 1), x));
  model.output(ops::recode(x, model.encoding(true)));
}

}  // namespace

std::span<const Family> other_families() {
  static constexpr std::array families{
      Family{"unary", unary, 20},
      Family{"binary", binary, 100},
      Family{"recode", recode, 40},
      Family{"flags and indices", flags_and_indices, 40},
      Family{"pool", pool, 100},
      Family{"reduce", reduce, 60},
      Family{"softmax", softmax, 80},
      Family{"detection", detection, 20},
      Family{"normalize", normalize, 20},
      Family{"resize", resize, 50},
      Family{"views", views, 80},
      Family{"planes", planes, 25},
      Family{"chained views", chained_views, 300},
      Family{"pad", pad, 60},
      Family{"special values", special_values, 60},
  };
  return families;
}

}  // namespace ulna::testing
