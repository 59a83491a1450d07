#include "formats/onnx/onnx.h"

#include "core/arithmetic.h"
#include "core/limits.h"
#include "formats/onnx/header.h"
#include "formats/onnx/scope.h"

namespace ulna::onnx {
namespace {

using FunctionSizes = std::map<const FunctionMessage*, std::int64_t>;

/// Functions that call one another can describe more nodes than any memory holds, so they are counted first.
std::int64_t count_nodes(const ModelMessage& model, const std::vector<NodeMessage>& nodes, int depth,
                         FunctionSizes& sizes) {
  require_within(Limit::nesting, depth, "subgraphs and functions nest {} deep", depth);
  std::int64_t count = std::ssize(nodes);
  for (const NodeMessage& node : nodes) {
    if (const FunctionMessage* function = model.function_for(node)) {
      if (!sizes.contains(function))
        sizes.emplace(function, count_nodes(model, function->nodes, depth + 1, sizes));
      count = checked_sum(count, sizes.at(function));
    }
    for (const AttributeMessage& attribute : node.attributes) {
      for (const GraphMessage& inner : attribute.graphs)
        count = checked_sum(count, count_nodes(model, inner.nodes, depth + 1, sizes));
    }
  }
  require_within(Limit::nodes, count, "the model has at least {} nodes", count);
  return count;
}

ir::Graph read_main_graph(Reading& reading, const LoadOptions& options) {
  const GraphMessage& message = *reading.model.graph;
  ir::Graph graph;
  Scope scope(reading, graph);
  try {
    scope.declare_inputs(message, options);
    const Ref runs = reading.has_seeds ? scope.count_runs() : Ref();
    const Refs outputs = scope.convert_main(message);
    for (std::size_t i = 0; i < outputs.size(); ++i)
      graph.output(std::string(message.outputs[i].name), outputs[i]);
    if (runs) graph.output("runs", runs);
  } catch (const Error&) {
    // Whatever goes wrong after something unsupported may be its consequence.
    reading.throw_refusals();
    throw;
  }
  reading.throw_refusals();
  return graph;
}

}  // namespace

bool recognises(std::span<const std::byte> bytes) {
  // Protocol buffers have no signature, but every writer starts with field 1, the small IR version.
  return bytes.size() >= 2 && bytes[0] == std::byte{0x08} && bytes[1] < std::byte{0x40};
}

ir::Graph read(const formats::Source& source) {
  require_argument(source.options.signature.empty(), "an ONNX model has no signatures, so none called '{}'",
                   source.options.signature);
  const std::span<const std::byte> bytes = source.file.bytes;
  const ModelMessage model = parse_model({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
  if (!model.graph) fail(ErrorKind::invalid_model, "the ONNX file has no graph; it may be truncated");
  require(!model.graph->outputs.empty(), "the model has no outputs");
  FunctionSizes sizes;
  count_nodes(model, model.graph->nodes, 0, sizes);

  Reading reading{model, TensorReader(source), abi::open_all(source.options.plugins)};
  ir::Graph graph = read_main_graph(reading, source.options);
  if (reading.has_seeds) {
    // Only now is it known that the model needs state, which every loop and branch must be passed.
    reading.nodes_converted = 0;
    graph = read_main_graph(reading, source.options);
  }
  graph.files = reading.tensors.external_files();
  for (const auto& [port, shape] : read_header(bytes).shapes) {
    for (const unstable::DeclaredDimension& dimension : shape)
      graph.dimension_names[port].push_back(dimension.name);
  }
  return graph;
}

}  // namespace ulna::onnx
