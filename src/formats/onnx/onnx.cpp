#include "formats/onnx/onnx.h"

#include "formats/onnx/scope.h"

namespace ulna::onnx {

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

  ir::Graph graph;
  Reading reading{model, TensorReader(source), plugin::open_all(source.options.plugins)};
  Scope scope(reading, graph);
  scope.declare_inputs(*model.graph);
  const Refs outputs = scope.convert(*model.graph);
  reading.throw_refusals();
  for (std::size_t i = 0; i < outputs.size(); ++i)
    graph.output(std::string(model.graph->outputs[i].name), outputs[i]);
  return graph;
}

}  // namespace ulna::onnx
