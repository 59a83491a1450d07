// Kernels compute in fp32 whatever the precision, but for the multiplications of a product. So fp16 can go
// wrong only where a value is stored or multiplied. This keeps in fp32 the values that are likely to leave
// its range, and those that have. Any other that does is reported, with its node's name.
#include <bit>

#include "backends/opencl/passes.h"
#include "backends/opencl/rules/attention.h"
#include "ops/binary.h"
#include "ops/normalize.h"
#include "ops/pool.h"
#include "ops/reduce.h"
#include "ops/unary.h"

namespace ulna::opencl {
namespace {

/// In the order in which one operand's overrides another's.
enum class Range {
  /// Nothing has been rounded yet, so nothing is gained by it.
  exact,
  narrow,
  wide
};

constexpr float largest_half = 65504;
/// Below this a half has fewer than 10 digits.
constexpr float least_precise_half = 0x1p-15F;

bool is_product(const ir::Node& node) {
  return node.op.name().starts_with("Conv") || node.op.name() == "MatMul";
}

/// Whether the result is small whatever the operands are.
bool is_bounded(const ir::Node& node) {
  using enum ops::UnaryFunction;
  if (const auto* unary = node.op.as<ops::Unary>())
    return std::ranges::count(std::array{sign, erf, sin, cos, tanh, sigmoid, softsign, hard_sigmoid},
                              unary->function) > 0;
  if (const auto* clamp = node.op.as<ops::Clamp>())
    return clamp->bounds.low >= -largest_half && clamp->bounds.high <= largest_half;
  const auto* softmax = node.op.as<ops::Softmax>();
  return softmax != nullptr ? !softmax->logarithm : node.op.is<ops::Normalize>();
}

class Planner {
 public:
  Planner(Lowering& lowering, const compiler::CompileContext& context)
      : lowering_(lowering),
        graph_(lowering.graph),
        weights_(context.weights),
        overflowed_(context.overflowed),
        ranges_(graph_.values().size()) {}

  std::set<std::string> plan() {
    for (const ir::Node& node : graph_.nodes()) {
      const Range range = range_after(node);
      for (const ir::ValueId output : node.outputs) {
        if (graph_.type(output).dtype == DType::f32) ranges_[output] = range;
      }
    }
    for (std::size_t value = 0; value < ranges_.size(); ++value)
      lowering_.storage[value].is_narrow =
          lowering_.storage[value].is_stored && ranges_[value] == Range::narrow;
    for (const ir::Output& output : graph_.outputs()) lowering_.storage[output.value].is_narrow = false;
    for (ir::ValueId value = 0; value < std::ssize(ranges_); ++value)
      lowering_.storage[value].is_narrow = lowering_.storage[lowering_.outermost(value)].is_narrow;
    return notes_;
  }

 private:
  Range range_after(const ir::Node& node) {
    if (graph_.type(node.outputs[0]).dtype != DType::f32) return Range::exact;
    if (overflowed_.contains(node.label())) return Range::wide;
    if (node.op.is<Attend>()) return range_after_attention(node);
    Range range = Range::exact;
    for (const ir::ValueId input : node.inputs)
      range = std::max(range, input == ir::none ? range : ranges_[input]);
    // Blocks are multiplied in fp32, and their scales are no guide to the result.
    if (node.op.name().starts_with("Block")) return range;
    if (const std::string_view risk = risk_of(node); !risk.empty()) {
      notes_.insert(text("{} stays in fp32, since {}", node.label(), risk));
      return Range::wide;
    }
    if (is_bounded(node)) return std::min(range, Range::narrow);
    if (range == Range::wide || !is_product(node) || !is_float(graph_.type(node.inputs[0]).dtype))
      return range;
    if (has_packed_weights(graph_, node)) lowering_.narrow_products.insert(&node);
    return Range::narrow;
  }

  /// The scores stay in registers as floats, and the result is a weighted mean, so only the operands' ranges
  /// count.
  Range range_after_attention(const ir::Node& node) {
    using enum ops::DecoderAttention::Operand;
    const auto is_wide = [&](std::size_t index) {
      return node.input(index) != ir::none && ranges_[node.inputs[index]] == Range::wide;
    };
    if (is_wide(values) || is_wide(past_values)) return Range::wide;
    if (!is_wide(queries) && !is_wide(keys) && !is_wide(past_keys)) lowering_.narrow_products.insert(&node);
    return Range::narrow;
  }

  /// Empty if there is none.
  std::string_view risk_of(const ir::Node& node) {
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      if (node.inputs[i] == ir::none || node.op.traits().deciding.contains(i)) continue;
      const Tensor& constant = graph_.value(node.inputs[i]).constant;
      if (!constant || !(is_float(constant.dtype()) ||
                         (constant.quantization() && is_float(graph_.type(node.inputs[0]).dtype))))
        continue;
      const float largest = largest_of(constant);
      const bool is_bias = is_product(node) && i == 2;
      if (!(largest <= largest_half) || (largest != 0 && largest < least_precise_half && !is_bias))
        return "it has a constant outside the range of fp16";
    }
    return may_overflow(node) ? "its result may overflow fp16" : "";
  }

  bool may_overflow(const ir::Node& node) const {
    const auto is_constant = [&](std::size_t index) {
      return static_cast<bool>(graph_.value(node.inputs[index]).constant);
    };
    if (const auto* unary = node.op.as<ops::Unary>()) {
      using enum ops::UnaryFunction;
      return std::ranges::count(std::array{square, rsqrt, reciprocal, exp, tan, sinh, cosh},
                                unary->function) > 0;
    }
    if (const auto* binary = node.op.as<ops::Binary>()) {
      using enum ops::BinaryFunction;
      return binary->function == power || binary->function == squared_difference ||
             (binary->function == divide && !is_constant(1)) ||
             (binary->function == multiply && node.inputs[0] == node.inputs[1]);
    }
    if (const auto* reduce = node.op.as<ops::Reduce>())
      return reduce->function == ops::ReduceFunction::sum || reduce->function == ops::ReduceFunction::product;
    if (const auto* pool = node.op.as<ops::Pool>()) return pool->function == ops::PoolFunction::sum;
    if (!is_product(node) || is_constant(1)) return false;
    // Attention's scores are the usual case. Its second product is a weighted mean.
    return !are_softmax_weights(node.inputs[0]);
  }

  /// Also if a constant has replaced those that are NaN.
  bool are_softmax_weights(ir::ValueId value) const {
    const ir::NodeId producer = graph_.value(value).producer;
    if (producer == ir::none) return false;
    const ir::Node& node = graph_.nodes()[producer];
    return node.op.is<ops::Select>()
               ? graph_.value(node.inputs[1]).constant && are_softmax_weights(node.inputs[2])
               : node.op.is<ops::Softmax>();
  }

  /// NaN if any element is.
  float largest_of(const Tensor& constant) const {
    const auto measure = [&](std::byte* result) {
      std::vector<float> values;
      if (constant.quantization())
        std::ranges::copy(read_real(constant), std::back_inserter(values));
      else
        values = read<float>(constant);
      // As integers, magnitudes keep their order, and NaN comes last.
      std::uint32_t largest = 0;
      for (const float value : values)
        largest = std::max(largest, std::bit_cast<std::uint32_t>(std::abs(value)));
      *reinterpret_cast<float*>(result) = std::bit_cast<float>(largest);
    };
    return *reinterpret_cast<const float*>(
        weights_.get({&constant, 1}, "largest", sizeof(float), measure).get());
  }

  Lowering& lowering_;
  const ir::Graph& graph_;
  compiler::WeightStore& weights_;
  const compiler::Overflowed& overflowed_;
  std::vector<Range> ranges_;
  std::set<std::string> notes_;
};

}  // namespace

std::set<std::string> plan_halves(Lowering& lowering, const compiler::CompileContext& context) {
  return Planner(lowering, context).plan();
}

}  // namespace ulna::opencl
