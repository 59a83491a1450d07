#include "passes/state_ports.h"

#include "ops/control.h"

namespace ulna::passes {
namespace {

bool gives_an_empty_constant(const ir::Graph& graph, std::size_t output) {
  const ir::Value& value = graph.value(graph.outputs()[output].value);
  return value.constant && value.type.shape.elements() == 0;
}

bool depends_on_its_past(const ir::Graph& graph, StatePorts ports) {
  std::vector<bool> depends(graph.values().size());
  depends[graph.inputs()[ports.input]] = true;
  for (const ir::Node& node : graph.nodes()) {
    if (std::ranges::none_of(node.inputs,
                             [&](ir::ValueId input) { return input != ir::none && depends[input]; }))
      continue;
    for (const ir::ValueId output : node.outputs) depends[output] = true;
  }
  return depends[graph.outputs()[ports.output].value];
}

}  // namespace

std::string name_of_state(const ir::Graph& graph, StatePorts ports) {
  return text("state {}={}", graph.value(graph.inputs()[ports.input]).name,
              graph.outputs()[ports.output].name);
}

const ir::Node* maker_of(const ir::Graph& graph, StatePorts ports) {
  const ir::NodeId producer = graph.value(graph.outputs()[ports.output].value).producer;
  return producer == ir::none ? nullptr : &graph.nodes()[producer];
}

std::optional<StatePorts> ports_in_branches(const ir::Graph& graph, StatePorts ports) {
  const ir::Node* node = maker_of(graph, ports);
  if (node == nullptr || !node->op.is<ops::If>()) return std::nullopt;
  const std::span arguments = std::span(node->inputs).subspan(1);
  const auto input = std::ranges::find(arguments, graph.inputs()[ports.input]);
  if (input == arguments.end()) return std::nullopt;
  const auto output = std::ranges::find(node->outputs, graph.outputs()[ports.output].value);
  return StatePorts{static_cast<std::size_t>(input - arguments.begin()),
                    static_cast<std::size_t>(output - node->outputs.begin())};
}

bool is_made_once(const ir::Graph& graph, StatePorts ports) {
  const std::optional<StatePorts> inner = ports_in_branches(graph, ports);
  if (!inner) return false;
  const auto& [then_branch, else_branch] = *maker_of(graph, ports)->op.as<ops::If>();
  const bool then_is_empty = gives_an_empty_constant(*then_branch, inner->output);
  return then_is_empty != gives_an_empty_constant(*else_branch, inner->output) &&
         !depends_on_its_past(then_is_empty ? *else_branch : *then_branch, *inner);
}

}  // namespace ulna::passes
