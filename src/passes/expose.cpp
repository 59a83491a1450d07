#include "passes/expose.h"

#include <unordered_map>

#include "graph/copier.h"
#include "passes/rewrite.h"

namespace ulna::passes {

Graph with_outputs(const Graph& graph, std::span<const ir::Output> outputs) {
  Graph result;
  ir::Copier copier(graph, result);
  copier.copy_inputs();
  for (const ir::Node& node : graph.nodes()) copier.copy_node(node);
  for (const auto& list : {outputs, std::span(graph.outputs()).last(graph.state.size())}) {
    for (const ir::Output& output : list) result.output(output.name, copier[output.value]);
  }
  result.state = graph.state;
  result.source = graph.source;
  return result;
}

std::vector<ir::Output> visible_outputs_of(const Graph& graph) {
  return {graph.outputs().begin(), graph.outputs().end() - std::ssize(graph.state)};
}

std::vector<ir::Output> find_values(const Graph& graph, std::span<const std::string> names) {
  // In order of precedence, since the first to claim a name keeps it.
  std::unordered_map<std::string, ir::ValueId> named;
  for (const ir::Output& output : visible_outputs_of(graph)) named.emplace(output.name, output.value);
  for (ir::ValueId id = 0; id < std::ssize(graph.values()); ++id) named.emplace(graph.value(id).name, id);
  for (const ir::ValueId value : source_results(graph)) named.emplace(source_of(graph, value).name, value);
  named.erase("");

  std::vector<ir::Output> found;
  for (const std::string& name : names) {
    require_argument(named.contains(name), "the model has no value or node named '{}'", name);
    found.push_back({name, named.at(name)});
  }
  return found;
}

std::vector<ir::ValueId> source_results(const Graph& graph) {
  std::vector<bool> is_computed(graph.values().size());
  for (const ir::ValueId input : graph.inputs()) is_computed[input] = true;
  const std::vector<bool> live = live_nodes(graph);
  std::vector<ir::ValueId> results;
  for (std::size_t id = 0; id < live.size(); ++id) {
    const ir::Node& node = graph.nodes()[id];
    if (std::ranges::none_of(node.inputs,
                             [&](ir::ValueId input) { return input != ir::none && is_computed[input]; }))
      continue;
    for (const ir::ValueId output : node.outputs) {
      is_computed[output] = true;
      // Readers leave the values inside one of the file's nodes unnamed. A graph built by hand has no file.
      if (live[id] && (!node.origins || !graph.value(output).name.empty())) results.push_back(output);
    }
  }
  return results;
}

ir::Origin source_of(const Graph& graph, ir::ValueId value) {
  const ir::NodeId producer = graph.value(value).producer;
  const ir::Node& node = graph.nodes()[producer];
  return node.origins ? node.origins->back() : ir::Origin{text("#{}", producer), std::string(node.op.name())};
}

}  // namespace ulna::passes
