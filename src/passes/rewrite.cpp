#include "passes/rewrite.h"

#include "graph/copier.h"

namespace ulna::passes {
namespace {

/// How often each value is used by the graph's outputs and by the nodes that they depend on.
std::vector<int> count_live_uses(const Graph& graph, std::vector<bool>& live) {
  std::vector<int> uses(graph.values().size());
  for (const ir::Output& output : graph.outputs()) ++uses[output.value];
  live.assign(graph.nodes().size(), false);
  for (std::size_t id = live.size(); id-- > 0;) {
    const ir::Node& node = graph.nodes()[id];
    live[id] = std::ranges::any_of(node.outputs, [&](ir::ValueId output) { return uses[output] > 0; });
    for (const ir::ValueId input : node.inputs) {
      if (live[id] && input != ir::none) ++uses[input];
    }
  }
  return uses;
}

/// The outputs that the first willing rule gives, or nothing.
Refs try_rules(std::span<const Rule> rules, const ir::Node& node, Inputs inputs, const std::vector<int>& uses,
               Graph& graph) {
  for (const Rule rule : rules) {
    const auto first_new = static_cast<ir::NodeId>(graph.nodes().size());
    Match match(node.op, inputs, uses, node.origins);
    Refs outputs = rule(match);
    if (outputs.empty()) continue;
    for (ir::NodeId id = first_new; id < std::ssize(graph.nodes()); ++id)
      graph.set_origins(id, match.origins());
    return outputs;
  }
  return {};
}

}  // namespace

std::vector<bool> live_nodes(const Graph& graph) {
  std::vector<bool> live;
  count_live_uses(graph, live);
  return live;
}

Rewritten rewrite(const Graph& graph, std::span<const Rule> rules, Graph::Lowering lowering) {
  std::vector<bool> live;
  const std::vector<int> old_uses = count_live_uses(graph, live);
  Rewritten result{Graph(lowering)};
  ir::Copier copier(graph, result.graph);
  copier.copy_inputs();
  // Where a rule maps two values to one, their counts add up. That errs towards fusing too little, and the
  // next round counts afresh.
  std::vector<int> uses;
  for (std::size_t id = 0; id < live.size(); ++id) {
    if (!live[id]) continue;
    const ir::Node& node = graph.nodes()[id];
    const Refs inputs = copier.begin_node(node);
    Refs outputs = try_rules(rules, node, inputs, uses, result.graph);
    if (outputs.empty()) {
      outputs = result.graph.add_all(node.op, inputs);
      result.changed = result.changed || (lowering != Graph::Lowering::minimal && node.op.can_expand(inputs));
    } else {
      result.changed = true;
    }
    copier.end_node(node, outputs);
    uses.resize(result.graph.values().size());
    for (std::size_t i = 0; i < node.outputs.size(); ++i) uses[outputs[i].id()] += old_uses[node.outputs[i]];
  }
  copier.copy_outputs();
  return result;
}

Graph rewrite_fully(const Graph& graph, std::initializer_list<Rule> rules, Graph::Lowering lowering) {
  // Any round's graph is right, so stopping early costs speed at worst.
  constexpr int most_rounds = 16;
  Rewritten result = rewrite(graph, rules, lowering);
  for (int round = 1; result.changed && round < most_rounds; ++round)
    result = rewrite(result.graph, rules, lowering);
  return std::move(result.graph);
}

Refs operands_of(Ref value) {
  Refs operands;
  for (const ir::ValueId input : value.producer()->inputs) operands.push_back(value.graph().ref(input));
  return operands;
}

}  // namespace ulna::passes
