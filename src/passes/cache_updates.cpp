#include "graph/copier.h"
#include "ops/assemble.h"
#include "ops/binary.h"
#include "ops/control.h"
#include "ops/reshape.h"
#include "ops/write_cache.h"
#include "passes/rewrite.h"
#include "passes/state_layout.h"

namespace ulna::passes {
namespace {

constexpr std::size_t parts_of_an_update = 3;

/// Any value is an update that replaces everything, as a first step without a past does.
Refs update_to(Ref next, Ref past, int axis, bool extends_past) {
  if (!extends_past) return {next, ops::integer_list(past.graph(), {0}), ops::dimension(next, axis)};
  const Ref rows = next.operand(1);
  const Ref held = ops::dimension(past, axis);
  if (made_by<ops::Concat>(next) != nullptr) return {rows, held, ops::add(held, ops::dimension(rows, axis))};
  const Ref least = next.operand(3);
  return {rows, next.operand(2),
          least ? ops::binary(ops::BinaryFunction::maximum, held, ops::reshape(least, {1})) : held};
}

}  // namespace

std::optional<int> cache_axis(const Graph& graph, StatePorts ports) {
  const ir::Node* node = maker_of(graph, ports);
  const Shape& shape = graph.type(graph.inputs()[ports.input]).shape;
  if (node == nullptr || !shape.has_rank()) return std::nullopt;
  if (const std::optional<StatePorts> inner = ports_in_branches(graph, ports)) {
    const auto& choice = *node->op.as<ops::If>();
    const std::optional<int> axis = cache_axis(*choice.then_branch, *inner);
    return axis ? axis : cache_axis(*choice.else_branch, *inner);
  }
  if (node->input(0) != graph.inputs()[ports.input]) return std::nullopt;
  if (const auto* write = node->op.as<ops::WriteCache>()) return resolve_axis(write->axis, shape.rank());
  const auto* concat = node->op.as<ops::Concat>();
  return concat != nullptr && node->inputs.size() == 2
             ? std::optional(resolve_axis(concat->axis, shape.rank()))
             : std::nullopt;
}

Graph with_cache_updates(const Graph& graph, std::span<const Cache> caches) {
  std::map<const ir::Node*, std::vector<std::size_t>> made_by_branches;
  for (std::size_t i = 0; i < caches.size(); ++i) {
    if (ports_in_branches(graph, caches[i])) made_by_branches[maker_of(graph, caches[i])].push_back(i);
  }
  Graph result;
  ir::Copier copier(graph, result);
  copier.copy_inputs();
  std::vector<Refs> updates(caches.size());
  for (const ir::Node& node : graph.nodes()) {
    const auto own = made_by_branches.find(&node);
    if (own == made_by_branches.end()) {
      copier.copy_node(node);
      continue;
    }
    std::vector<Cache> inner;
    for (const std::size_t i : own->second)
      inner.push_back({ports_in_branches(graph, caches[i]).value(), caches[i].axis});
    const ir::Op choice = node.op.with_subgraphs([&](ir::Subgraph& branch) {
      branch = std::make_shared<const Graph>(with_cache_updates(*branch, inner));
    });
    const Refs outputs = result.add_all(choice, copier.begin_node(node));
    copier.end_node(node, outputs);
    auto next = outputs.begin() + std::ssize(node.outputs);
    for (const std::size_t i : own->second) {
      updates[i].assign(next, next + parts_of_an_update);
      next += parts_of_an_update;
    }
  }
  copier.copy_outputs();
  for (std::size_t i = 0; i < caches.size(); ++i) {
    const Cache& cache = caches[i];
    const auto& [name, next] = graph.outputs()[cache.output];
    if (const ir::Node* maker = maker_of(graph, cache)) result.set_origins(maker->origins);
    if (updates[i].empty())
      updates[i] = update_to(copier[next], copier[graph.inputs()[cache.input]], cache.axis,
                             cache_axis(graph, cache) == cache.axis);
    for (const Ref part : updates[i]) result.output(name, part);
  }
  return result;
}

}  // namespace ulna::passes
