// Picks the algorithm for a convolution.
#include "backends/cpu/steps/rules.h"
#include "backends/cpu/steps/winograd.h"

namespace ulna::cpu {
namespace {

bool is_depthwise(const ir::Graph& graph, const ir::Node& node) {
  const TensorType& x = graph.type(node.inputs[0]);
  const TensorType& result = graph.type(node.outputs[0]);
  const std::int64_t groups = node.op.as<ops::Conv>()->groups;
  // Products of shorts under a larger filter might pass 32 bits.
  if (x.dtype == DType::i16 && graph.type(node.inputs[1]).shape.elements() > 511 * groups) return false;
  return groups > 1 && groups == x.shape[-1] && groups == result.shape[-1] &&
         bits_of(x.dtype) == bits_of(result.dtype);
}

std::string refuse_conv(const ir::Graph& graph, const ir::Node& node) {
  return graph.type(node.inputs[0]).shape.rank() > 4 ? "no kernel for 3-D convolution"
                                                     : refuse_constant_product(graph, node);
}

bool conv_takes_residual(const ir::Graph& graph, const ir::Node& node) { return !is_depthwise(graph, node); }

void lower_conv(Lowering& lowering, const Fusion& fusion) {
  const auto& op = fusion.op<ops::Conv>();
  const ops::Filter filter(op.layout, lowering.shape(fusion.input(1)));
  const WeightMatrix matrix(lowering.constant(fusion.input(1)), filter);
  Geometry geometry =
      Geometry::of(lowering, fusion, op.window.slides(lowering.shape(fusion.input(0)), filter.window));
  Product product = Product::of(lowering, fusion, op.bounds);
  if (is_depthwise(lowering.graph, *fusion.node)) {
    const auto make = is_f32(product.x) ? make_float_depthwise : make_integer_depthwise;
    return lowering.add_layer(fusion, make(lowering, fusion, geometry, product, matrix));
  }
  if (op.groups == 1 && try_lower_winograd(lowering, fusion, geometry, product, matrix)) return;
  product.quantize_rows = op.may_quantize_x && op.groups == 1 && geometry.is_pointwise() &&
                          suits_quantized_rows(product.x, matrix);
  // Work is shared out by rows, so a single row is stood on end.
  if (geometry.y.input == 1 && geometry.y.output == 1 && geometry.y.size == 1)
    std::swap(geometry.y, geometry.x);
  lowering.add_layer(fusion, make_gemm_layer(lowering, fusion, geometry, product, matrix, op.groups));
}

constexpr std::array rules{
    Rule{ops::Conv::name, refuse_conv, lower_conv, conv_takes_residual},
};

}  // namespace

std::span<const Rule> conv_rules() { return rules; }

}  // namespace ulna::cpu
