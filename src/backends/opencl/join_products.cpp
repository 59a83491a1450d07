// Attention's queries, keys and values are often three products of one input. As one, they take one launch.
#include "backends/opencl/passes.h"
#include "backends/opencl/views.h"
#include "ops/assemble.h"
#include "ops/matmul.h"
#include "ops/view.h"

namespace ulna::opencl {
namespace {

using Siblings = std::vector<const ir::Node*>;

bool has_plain_constants(const ir::Graph& graph, const ir::Node& node) {
  const auto is_plain = [&](std::size_t index, int rank) {
    const Tensor& constant = graph.value(node.inputs[index]).constant;
    return constant && constant.dtype() == DType::f32 && constant.shape().rank() == rank;
  };
  return is_plain(1, 2) && (node.input(2) == ir::none || is_plain(2, 1));
}

/// The products that share their input. One whose result goes on to anything but a view stays apart, since it
/// would lose what is fused after it.
std::vector<Siblings> find_siblings(const ir::Graph& graph) {
  std::vector<int> other_uses = graph.count_uses();
  for (const ir::Node& node : graph.nodes()) other_uses[node.inputs[0]] -= is_view(node) ? 1 : 0;
  std::map<std::tuple<ir::ValueId, bool, bool>, Siblings> by_input;
  for (const ir::Node& node : graph.nodes()) {
    const auto* op = node.op.as<ops::MatMul>();
    if (op == nullptr || op->bounds != ops::Bounds{} || graph.type(node.inputs[0]).dtype != DType::f32 ||
        other_uses[node.outputs[0]] > 0 || !has_plain_constants(graph, node))
      continue;
    by_input[{node.inputs[0], op->transpose_b, node.input(2) != ir::none}].push_back(&node);
  }
  std::vector<Siblings> groups;
  std::ranges::copy_if(by_input | std::views::values, std::back_inserter(groups),
                       [](const Siblings& group) { return group.size() > 1; });
  return groups;
}

ir::Ref joined_operand(const ir::Graph& graph, const Siblings& siblings, std::size_t index, std::int64_t axis,
                       ir::Graph& target, compiler::WeightStore& weights) {
  if (siblings[0]->input(index) == ir::none) return {};
  std::vector<Tensor> pieces;
  TensorType type = graph.type(siblings[0]->inputs[index]);
  type.shape[axis] = 0;
  for (const ir::Node* node : siblings)
    type.shape[axis] += pieces.emplace_back(graph.value(node->inputs[index]).constant).shape()[axis];
  return target.constant(
      derived_constant(weights, pieces, text("joined along {}", axis), type,
                       [&](const Tensor& result) { ops::Concat{axis}.reference(pieces, {&result, 1}); }));
}

}  // namespace

ir::Graph join_products(const ir::Graph& graph, compiler::WeightStore& weights) {
  struct Joined {
    Siblings siblings;
    ir::Ref result = {};
    std::int64_t next_column = 0;
  };
  std::map<const ir::Node*, std::shared_ptr<Joined>> joined;
  for (const Siblings& siblings : find_siblings(graph)) {
    const auto shared = std::make_shared<Joined>(Joined{siblings});
    for (const ir::Node* node : siblings) joined[node] = shared;
  }
  return rewritten(graph, [&](const ir::Node& node, ir::Inputs in) -> ir::Refs {
    if (!joined.contains(&node)) return {};
    auto& [siblings, result, next_column] = *joined.at(&node);
    if (!result) {
      const auto& op = *node.op.as<ops::MatMul>();
      ir::Graph& target = in[0].graph();
      ir::Origins origins;
      for (const ir::Node* sibling : siblings) origins = merge(origins, sibling->origins);
      target.set_origins(origins);
      result = emit(op, {in[0], joined_operand(graph, siblings, 1, op.transpose_b ? 0 : 1, target, weights),
                         joined_operand(graph, siblings, 2, 0, target, weights)});
    }
    // The slices only say where the results lie, so they stand for none of the model's nodes.
    result.graph().set_origins(nullptr);
    const std::int64_t first =
        std::exchange(next_column, next_column + graph.type(node.outputs[0]).shape[-1]);
    return {ops::slice(result, -1, first, next_column)};
  });
}

}  // namespace ulna::opencl
