#include "graph/copier.h"
#include "passes/passes.h"

namespace ulna::passes {

Graph specialise(const Graph& graph, const ir::Types& input_types, ir::Tensors known_inputs) {
  Graph result(Graph::Lowering::exhaustive);
  ir::Copier copier(graph, result, ir::Copier::Names::drop);
  for (std::size_t i = 0; i < input_types.size(); ++i) {
    const Ref input = result.input(graph.value(graph.inputs()[i]).name, input_types[i]);
    copier.bind(graph.inputs()[i], known_inputs[i] ? result.constant(known_inputs[i]) : input);
  }
  for (const ir::Node& node : graph.nodes()) copier.copy_node(node);
  copier.copy_outputs();
  return result;
}

}  // namespace ulna::passes
