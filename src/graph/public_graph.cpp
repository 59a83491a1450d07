#include "graph/internals.h"
#include "ulna/unstable/report.h"

namespace ulna {
namespace {

void count_operators(const ir::Graph& graph, std::map<std::string, int>& counts) {
  for (const auto& [type, count] : graph.source_operators) counts[type] += count;
  for (const ir::Node& node : graph.nodes()) {
    if (!node.origins) ++counts[std::string(node.op.name())];
    if (node.op.traits().has_subgraphs) {
      node.op.with_subgraphs([&](const ir::Subgraph& subgraph) { count_operators(*subgraph, counts); });
    }
  }
}

}  // namespace

std::vector<Port> visible_inputs(const ir::Graph& graph) {
  std::vector<Port> ports;
  for (const ir::ValueId input : graph.inputs())
    ports.push_back({graph.value(input).name, graph.type(input)});
  ports.resize(ports.size() - graph.state.size());
  return ports;
}

std::vector<Port> visible_outputs(const ir::Graph& graph) {
  std::vector<Port> ports;
  for (const ir::Output& output : graph.outputs()) ports.push_back({output.name, graph.type(output.value)});
  ports.resize(ports.size() - graph.state.size());
  return ports;
}

TensorType Value::type() const { return Internals::ref(*this).type(); }

Graph::Graph() : graph_(std::make_shared<ir::Graph>()) {}

Value Graph::input(std::string name, DType dtype, const Shape& shape, const Quantization& quantization) {
  require_argument(graph_->state.empty(), "inputs cannot be added to a model that has state");
  return Internals::wrap(graph_, graph_->input(std::move(name), {dtype, shape, quantization}));
}

Value Graph::constant(Tensor tensor) { return Internals::wrap(graph_, graph_->constant(std::move(tensor))); }

void Graph::output(std::string name, const Value& value) {
  require_argument(graph_->state.empty(), "outputs cannot be added to a model that has state");
  graph_->output(std::move(name), Internals::ref(value));
}

std::vector<Port> Graph::inputs() const { return visible_inputs(*graph_); }
std::vector<Port> Graph::outputs() const { return visible_outputs(*graph_); }

std::map<std::string, int> unstable::operator_counts(const Graph& graph) {
  std::map<std::string, int> counts;
  count_operators(Internals::graph(graph), counts);
  return counts;
}

}  // namespace ulna
