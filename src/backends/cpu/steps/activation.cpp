#include "backends/cpu/steps/activation.h"

#include "ops/convert.h"
#include "ops/look_up.h"
#include "ops/requantize.h"
#include "ops/unary.h"

namespace ulna::cpu {
namespace {

std::optional<MapFunction> map_function(ops::UnaryFunction function) {
  using enum ops::UnaryFunction;
  switch (function) {
    case abs: return MapFunction::abs;
    case negate: return MapFunction::negate;
    case square: return MapFunction::square;
    case sqrt: return MapFunction::sqrt;
    case rsqrt: return MapFunction::rsqrt;
    case reciprocal: return MapFunction::reciprocal;
    case exp: return MapFunction::exp;
    case log: return MapFunction::log;
    case erf: return MapFunction::erf;
    case tanh: return MapFunction::tanh;
    case sigmoid: return MapFunction::sigmoid;
    case silu: return MapFunction::silu;
    case gelu: return MapFunction::gelu;
    case gelu_tanh: return MapFunction::gelu_tanh;
    case hard_sigmoid: return MapFunction::hard_sigmoid;
    case hard_swish: return MapFunction::hard_swish;
    case leaky_relu: return MapFunction::leaky_relu;
    case elu: return MapFunction::elu;
    default: return std::nullopt;
  }
}

/// For bytes as steps find them in memory.
backend::PackedWeights table_for(Lowering& lowering, const ir::Node& node) {
  const ir::Graph& graph = lowering.graph;
  const TensorType from = ops::Encoding::of(graph.type(node.inputs[0])).with_shape({256});
  const TensorType to = ops::Encoding::of(graph.type(node.outputs[0])).with_shape({256});
  std::vector<Tensor> operands = graph.constants_of(node);
  operands[0] = ops::every_byte(from);
  return lowering.weights.get(std::span(operands).subspan(1), text("{} from {} to {}", node.op, from, to),
                              256, [&](std::byte* table) {
                                const std::array results{Tensor::borrow(to, table)};
                                node.op.reference(operands, results);
                                if (lowering.is_flipped(node.inputs[0]))
                                  std::rotate(table, table + 128, table + 256);
                                if (lowering.is_flipped(node.outputs[0]))
                                  std::for_each_n(table, 256,
                                                  [](std::byte& entry) { entry ^= std::byte{0x80}; });
                              });
}

}  // namespace

bool Activation::can_follow(const ir::Graph& graph, const ir::Node& node) {
  const auto* unary = node.op.as<ops::Unary>();
  const bool is_table = node.op.is<ops::LookUp>() && graph.value(node.inputs[1]).constant;
  if (unary == nullptr && !is_table && !node.op.is<ops::Clamp>() && !node.op.is<ops::Recode>()) return false;
  const TensorType& x = graph.type(node.inputs[0]);
  if (is_quantized_byte(x)) return is_quantized_byte(graph.type(node.outputs[0]));
  return is_f32(x) &&
         (unary != nullptr ? map_function(unary->function).has_value() : node.op.is<ops::Clamp>());
}

Activation::Activation(Lowering& lowering, const ir::Node* node) {
  if (node == nullptr) return;
  MapFunction function = MapFunction::clamp;
  if (lowering.graph.type(node->inputs[0]).quantization) {
    table_ = table_for(lowering, *node);
  } else if (const auto* unary = node->op.as<ops::Unary>()) {
    function = map_function(unary->function).value_or(function);
    alpha_ = unary->alpha;
    beta_ = unary->beta;
  } else {
    const FloatRange range = float_range(node->op.as<ops::Clamp>()->bounds);
    alpha_ = range.low;
    beta_ = range.high;
  }
  kernel_ = table_ ? &lowering.kernels.look_up : &lowering.kernels.map[static_cast<int>(function)];
}

bool Activation::is_identity() const {
  return table_ &&
         std::ranges::equal(std::span(table_.get(), 256), ops::every_byte({DType::u8, {256}}).bytes());
}

void Activation::operator()(Rows input, MutableRows output, Size rows, Size columns) const {
  const Size row_size = table_ ? columns : columns * 4;
  if (input.stride == row_size && output.stride == row_size) columns *= std::exchange(rows, 1);
  (*kernel_)({input, output, rows, columns, alpha_, beta_, {}, table_.get()});
}

ByteSum byte_sum(const TensorType& a, const TensorType& b, const TensorType& result,
                 const ops::Bounds& bounds, bool subtract) {
  const ops::AddMultipliers sum(a, b, result, subtract);
  const std::int64_t offset = sum.rounding() - std::int64_t{a.quantization.zero_point()} * sum.a -
                              std::int64_t{b.quantization.zero_point()} * sum.b;
  return {sum.a, sum.b, static_cast<std::int32_t>(offset), sum.shift, byte_range(result, bounds)};
}

}  // namespace ulna::cpu
