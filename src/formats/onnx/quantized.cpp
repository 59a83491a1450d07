// Quantized operators. ONNX keeps scales beside plain integer tensors, so each is read as what it means: a
// float operator between a dequantize and a quantize. Passes then make integer operators of such groups.
#include "formats/onnx/quantized.h"

#include <cmath>

#include "formats/onnx/formulas.h"
#include "formats/onnx/layer.h"
#include "ops/dynamic_quantize.h"
#include "ops/gather.h"
#include "ops/generate.h"
#include "ops/matmul.h"

namespace ulna::onnx {
namespace {

/// A tensor's scales and optional zero points, and how they lie along it.
struct Scaling {
  Ref scale;
  Ref zero_point;
  std::int64_t axis = 1;
  std::int64_t block_size = 0;

  /// Empty if the numbers are known only when the model runs, or cannot be a Quantization.
  Quantization fixed(Ref x) const {
    if (!scale.is_constant() || (zero_point && !zero_point.is_constant())) return {};
    const std::vector<float> scales = ulna::read<float>(scale.constant());
    const Ints given = zero_point ? ulna::read<std::int64_t>(zero_point.constant()) : Ints{0};
    std::vector<std::int32_t> zero_points(given.begin(), given.end());
    if (zero_points.size() == 1) zero_points.resize(scales.size(), std::int32_t{zero_points.front()});
    if (!std::ranges::all_of(scales, [](float value) { return std::isfinite(value); })) return {};
    if (scales.size() == 1 && zero_points.size() == 1)
      return scales[0] > 0 ? Quantization(scales[0], zero_points[0]) : Quantization();
    const bool lies_along_an_axis =
        block_size > 0 ? x.shape().is_static() : x.shape().has_rank() && scale.rank() == 1;
    if (!lies_along_an_axis || scales.size() != zero_points.size()) return {};
    return {scales, zero_points, resolve_axis(axis, x.rank()), block_size};
  }

  /// The scales or zero points as `dtype`, in a shape that broadcasts against x.
  Ref spread(Ref parameter, Ref x, DType dtype) const {
    const Ref values = cast(parameter, dtype);
    if (values.shape().elements() == 1) return reshape(values, {});
    if (block_size > 0)
      return gather(values, iota(dimension(x, axis)) / static_cast<double>(block_size), axis);
    return values.rank() == 1 ? lay_along(values, axis, x.rank()) : values;
  }
};

Ref dequantized(Ref x, const Scaling& scaling, DType dtype = DType::f32) {
  if (const Quantization fixed = scaling.fixed(x)) return recode(reinterpret(x, {x.dtype(), fixed}), {dtype});
  const DType wide = dtype == DType::f64 ? dtype : DType::f32;
  Ref real = cast(x, wide);
  if (scaling.zero_point) real = real - scaling.spread(scaling.zero_point, x, wide);
  return cast(scaling.scale.scalar() == 1.0 ? real : real * scaling.spread(scaling.scale, x, wide), dtype);
}

Ref quantized(Ref x, const Scaling& scaling, DType dtype) {
  if (scaling.zero_point) dtype = scaling.zero_point.dtype();
  require(is_integer(dtype), "a tensor cannot be quantized to {}", dtype);
  if (!is_float(x.dtype())) x = cast(x, DType::f32);
  if (const Quantization fixed = scaling.fixed(x)) return reinterpret(recode(x, {dtype, fixed}), {dtype});
  Ref steps = unary(UnaryFunction::round, cast(x, DType::f32) / scaling.spread(scaling.scale, x, DType::f32));
  if (scaling.zero_point) steps = steps + scaling.spread(scaling.zero_point, x, DType::f32);
  return cast(steps, dtype);
}

Scaling scaling_of(Node& node) {
  return {node.in[1], node.in[2], node.axis(1), node.integer("block_size", 0)};
}

Results quantize_linear(Node& node) {
  node.ignore({"saturate"});  // For 8-bit floats alone.
  require_supported(node.type("precision", DType::f32) == DType::f32, "a precision other than fp32");
  return quantized(node.in[0], scaling_of(node), node.type("output_dtype", DType::u8));
}

Results dequantize_linear(Node& node) {
  return dequantized(node.in[0], scaling_of(node), node.type("output_dtype", node.in[1].dtype()));
}

/// The real numbers of the input at `first`, whose scale and zero point follow it.
Ref real_input(Node& node, std::size_t first, std::int64_t axis = 1) {
  return dequantized(node.in[first], {node.in[first + 1], node.in[first + 2], axis});
}

/// Quantizes by the scale at `first` and the zero point after it.
Ref stored_output(Node& node, Ref y, std::size_t first, Ref like) {
  return quantized(y, {node.in[first], node.in[first + 1]}, like.dtype());
}

/// A bias in steps of the product of the scales at inputs 1 and 4.
Ref real_bias(Node& node, Ref bias) {
  if (!bias) return bias;
  const Ref x_scale = node.in[1];
  const Ref weight_scales = node.in[4];
  // One number may serve all the columns, though each has its own scale.
  if (bias.shape().has_rank() && (bias.rank() == 0 || bias.shape()[-1] == 1))
    bias = broadcast_to(bias, shape_of(weight_scales));
  const std::optional<double> factor = x_scale.scalar();
  if (!factor || !weight_scales.is_constant()) return dequantized(bias, {x_scale * weight_scales, {}, -1});
  // Worked out here, since a graph folds only small results while it is read.
  std::vector<double> scales = ulna::read<double>(weight_scales.constant());
  for (double& scale : scales) scale *= *factor;
  return dequantized(bias,
                     {node.graph.constant(make_tensor({DType::f32, {std::ssize(scales)}}, scales)), {}, -1});
}

Results linear_conv(Node& node) {
  const Ref y = convolution(node, real_input(node, 0), real_input(node, 3, 0), real_bias(node, node.in[8]));
  return stored_output(node, y, 6, node.in[0]);
}

Results linear_matmul(Node& node) {
  return stored_output(node, matmul(real_input(node, 0, -2), real_input(node, 3, -1)), 6, node.in[0]);
}

Results linear_gemm(Node& node) {
  const Ref bias = real_bias(node, node.in[6]);
  const Ref y = general_product(node, real_input(node, 0), real_input(node, 3, node.flag("transB") ? 0 : 1),
                                bias ? bias * node.real("alpha", 1) : bias);
  return node.in[7] ? stored_output(node, y, 7, node.in[0]) : y;
}

/// An operand of an integer product, quantized with a scale of 1. A zero point that cannot be part of that is
/// subtracted in 16 bits.
Ref centred(Ref x, Ref zero_point, std::int64_t axis, bool may_vary) {
  const bool per_channel = zero_point.is_constant() && zero_point.rank() == 1;
  const Shape shape = per_channel ? zero_point.shape() : Shape{};
  const Scaling scaling{x.graph().constant(make_tensor({DType::f32, shape}, Ints(shape.elements(), 1))),
                        zero_point, axis};
  if (const Quantization fixed = scaling.fixed(x); fixed.is_per_tensor() || (fixed && may_vary))
    return reinterpret(x, {x.dtype(), fixed});
  const Ref shorts = cast(x, DType::i16);
  return reinterpret(zero_point ? shorts - scaling.spread(zero_point, x, DType::i16) : shorts,
                     {DType::i16, {1, 0}});
}

Refs centred_operands(Node& node, std::int64_t x_axis, std::int64_t weight_axis) {
  const Ref weights =
      centred(node.in[1], node.in[3], weight_axis, node.in[1].shape().has_rank() && node.in[1].rank() > 1);
  const Ref x = centred(node.in[0], node.in[2], x_axis, false);
  if (weights.dtype() != DType::i16 || x.dtype() == DType::i16) return {x, weights};
  // Kernels multiply shorts by shorts, but not bytes by shorts.
  return {recode(x, Encoding::of(weights.type())), weights};
}

Results integer_matmul(Node& node) {
  const Refs in = centred_operands(node, -2, -1);
  return matmul(in[0], in[1], {.result = Encoding{DType::i32}});
}

Results integer_conv(Node& node) {
  const Refs in = centred_operands(node, 1, 0);
  return convolution(node, in[0], in[1], {}, Encoding{DType::i32});
}

Results dynamic_matmul(Node& node) {
  const Ref weights = dequantized(node.in[1], {node.in[2], node.in[3], -1});
  return plus(matmul(node.in[0], weights, {.may_quantize_a = true}), node.in[4]);
}

Results integer_matmul_to_float(Node& node) {
  return plus(
      product_of_quantized({node.in[0], node.in[2], node.in[4]}, {node.in[1], node.in[3], node.in[5]}),
      node.in[6]);
}

template <BinaryFunction function>
Results linear_binary(Node& node) {
  return stored_output(node, binary(function, real_input(node, 0), real_input(node, 3)), 6, node.in[0]);
}

Results linear_unary(Node& node, const ir::Op& op) {
  return stored_output(node, emit(op, {real_input(node, 0)}), 3, node.in[0]);
}

Results linear_softmax(Node& node) {
  const Ref y = along_softmax_axis(real_input(node, 0), node.axis(-1), node.integer("opset"),
                                   [](Ref x, std::int64_t axis) { return emit(Softmax{axis}, {x}); });
  return stored_output(node, y, 3, node.in[0]);
}

template <bool global>
Results linear_average_pool(Node& node) {
  const bool channels_last = node.flag("channels_last");
  const Ref x = channels_last ? to_channels_first(real_input(node, 0)) : real_input(node, 0);
  const Ref y = global ? global_average_pool(x) : average_pool(node, x);
  return stored_output(node, channels_last ? to_channels_last(y, y.rank()) : y, 3, node.in[0]);
}

Results linear_concat(Node& node) {
  Refs pieces;
  for (std::size_t first = 2; first < node.in.size(); first += 3) pieces.push_back(real_input(node, first));
  require(!pieces.empty(), "there is nothing to join");
  return stored_output(node, concat(pieces, node.axis()), 0, node.in[2]);
}

Results linear_where(Node& node) {
  return stored_output(node, select(node.in[0], real_input(node, 1), real_input(node, 4)), 7, node.in[1]);
}

}  // namespace

Ref real_values(const Stored& stored, std::int64_t axis) {
  return dequantized(stored.values, {stored.scale, stored.zero_point, axis}, stored.scale.dtype());
}

Ref real_blocks(const Stored& stored, std::int64_t axis, std::int64_t block_size) {
  return dequantized(stored.values, {stored.scale, stored.zero_point, axis, block_size},
                     stored.scale.dtype());
}

Ref product_of_quantized(const Stored& a, const Stored& b) {
  const ir::Node* maker = a.values.producer();
  const bool on_the_fly = ir::made_by<DynamicQuantize>(a.values) != nullptr &&
                          maker->outputs == std::vector{a.values.id(), a.scale.id(), a.zero_point.id()};
  return matmul(on_the_fly ? a.values.operand(0) : real_values(a, -2), real_values(b, -1),
                {.may_quantize_a = on_the_fly});
}

Converters quantized_converters() {
  return {
      {"ConvInteger", integer_conv},
      {"DequantizeLinear", dequantize_linear},
      {"DynamicQuantizeLinear",
       [](Node& node) -> Results { return node.graph.add_all(DynamicQuantize{}, node.in); }},
      {"MatMulInteger", integer_matmul},
      {"QLinearConv", linear_conv},
      {"QLinearMatMul", linear_matmul},
      {"QuantizeLinear", quantize_linear},
      {"com.microsoft.DequantizeLinear", dequantize_linear},
      {"com.microsoft.DynamicQuantizeMatMul", dynamic_matmul},
      {"com.microsoft.MatMulIntegerToFloat", integer_matmul_to_float},
      {"com.microsoft.QGemm", linear_gemm},
      {"com.microsoft.QLinearAdd", linear_binary<BinaryFunction::add>},
      {"com.microsoft.QLinearAveragePool", linear_average_pool<false>},
      {"com.microsoft.QLinearConcat", linear_concat},
      {"com.microsoft.QLinearGlobalAveragePool", linear_average_pool<true>},
      {"com.microsoft.QLinearLeakyRelu",
       [](Node& node) {
         return linear_unary(node, Unary{UnaryFunction::leaky_relu, node.real("alpha", 0.01F)});
       }},
      {"com.microsoft.QLinearMul", linear_binary<BinaryFunction::multiply>},
      {"com.microsoft.QLinearSigmoid",
       [](Node& node) { return linear_unary(node, Unary{UnaryFunction::sigmoid}); }},
      {"com.microsoft.QLinearSoftmax", linear_softmax},
      {"com.microsoft.QLinearWhere", linear_where},
      {"com.microsoft.QuantizeLinear", quantize_linear},
  };
}

}  // namespace ulna::onnx
