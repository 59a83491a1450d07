#include "backends/cpu/steps/activation.h"

#include "ops/convert.h"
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

/// Every byte, in the order of its bit pattern.
constexpr auto all_bytes = [] {
  std::array<std::byte, 256> bytes{};
  for (std::size_t i = 0; i < bytes.size(); ++i) bytes[i] = static_cast<std::byte>(i);
  return bytes;
}();

}  // namespace

Tensor every_byte(const TensorType& type) { return Tensor::borrow(type, all_bytes.data()); }

bool Activation::can_follow(const ir::Graph& graph, const ir::Node& node) {
  const auto* unary = node.op.as<ops::Unary>();
  if (unary == nullptr && !node.op.is<ops::Clamp>() && !node.op.is<ops::Recode>()) return false;
  const TensorType& x = graph.type(node.inputs[0]);
  if (is_quantized_byte(x)) return is_quantized_byte(graph.type(node.outputs[0]));
  return is_f32(x) &&
         (unary != nullptr ? map_function(unary->function).has_value() : node.op.is<ops::Clamp>());
}

Activation::Activation(const Lowering& lowering, const ir::Node* node) {
  if (node == nullptr) return;
  const TensorType x = lowering.type(node->inputs[0]);
  MapFunction function = MapFunction::clamp;
  if (x.quantization) {
    const Tensor every_input = every_byte(ops::Encoding::of(x).with_shape({256}));
    table_ = Tensor(ops::Encoding::of(lowering.type(node->outputs[0])).with_shape({256}));
    node->op.reference({&every_input, 1}, {&table_, 1});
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

bool Activation::is_identity() const { return std::ranges::equal(table_.bytes(), all_bytes); }

void Activation::operator()(Rows input, MutableRows output, Size rows, Size columns) const {
  const Size row_size = table_ ? columns : columns * 4;
  if (input.stride == row_size && output.stride == row_size) columns *= std::exchange(rows, 1);
  (*kernel_)({input, output, rows, columns, alpha_, beta_, {}, table_.bytes().data()});
}

ByteSum byte_sum(const TensorType& a, const TensorType& b, const TensorType& result,
                 const ops::Bounds& bounds, bool subtract) {
  const ops::AddMultipliers sum(a, b, result, subtract);
  const std::int64_t offset = sum.rounding() - std::int64_t{a.quantization.zero_point()} * sum.a -
                              std::int64_t{b.quantization.zero_point()} * sum.b;
  return {sum.a, sum.b, static_cast<std::int32_t>(offset), sum.shift, byte_range(result, bounds)};
}

}  // namespace ulna::cpu
