#include "formats/tflite/tflite.h"

#include <set>

#include "formats/tflite/converters.h"
#include "formats/tflite/tensors.h"

namespace ulna::tflite {
namespace {

using SignaturePorts = flatbuffers::Vector<flatbuffers::Offset<schema::SignaturePort>>;

/// The subgraph to run, and the signature's names for its inputs and outputs if one was asked for.
struct Entry {
  std::int64_t subgraph = 0;
  const SignaturePorts* inputs = nullptr;
  const SignaturePorts* outputs = nullptr;
};

Entry find_entry(const schema::Model& model, const std::string& key) {
  if (key.empty()) return {};
  std::vector<std::string> keys;
  for (std::int64_t i = 0; i < length(model.signatures()); ++i) {
    const schema::Signature& signature = item(model.signatures(), i, "signature");
    if (keys.emplace_back(string_of(signature.key())) == key) {
      return {signature.subgraph(), signature.inputs(), signature.outputs()};
    }
  }
  fail(ErrorKind::invalid_argument, "there is no signature '{}'; the model has {}", key,
       keys.empty() ? "none" : join(keys));
}

std::string port_name(const schema::Subgraph& subgraph, const SignaturePorts* ports, std::int64_t tensor) {
  for (std::int64_t i = 0; i < length(ports); ++i) {
    const schema::SignaturePort& port = item(ports, i, "port");
    if (port.tensor() == tensor) return string_of(port.name());
  }
  const std::string name = string_of(item(subgraph.tensors(), tensor, "tensor").name());
  return name.empty() ? text("tensor_{}", tensor) : name;
}

void note_unknown_operators(Reader& reader, std::int64_t subgraph) {
  reader.for_each_operator(subgraph, [&](std::int64_t, const schema::Operator& op) {
    const Builtin code = reader.file().code_of(op);
    const std::string name = reader.file().name_of(op);
    if (find_converter(code, name) != nullptr || reader.definer_of(op)) return;
    const std::string_view kind = code != Builtin::CUSTOM    ? "the operator"
                                  : name.starts_with("Flex") ? "the TensorFlow operator"
                                                             : "the custom operator";
    reader.note_unsupported(text("{} {}", kind, name));
  });
}

/// What the variables hold before the first run: what CALL_ONCE assigns, and for variable tensors a real
/// zero.
std::map<std::string, Tensor> first_values(Reader& reader, std::int64_t subgraph) {
  const File& file = reader.file();
  std::map<std::string, Tensor> values;
  std::set<std::int64_t> initializers;
  reader.for_each_operator(subgraph, [&](std::int64_t index, const schema::Operator& op) {
    if (const auto* options = op.options_as_CallOnce()) initializers.insert(options->subgraph());
    for (const std::int64_t input : numbers(op.inputs())) {
      if (input < 0) continue;
      const schema::Tensor& tensor = item(file.subgraph(index).tensors(), input, "tensor");
      if (!tensor.is_variable()) continue;
      TensorType type = declared_type(file, file.subgraph(index), tensor);
      type.shape = Shape(numbers(tensor.shape()));
      const Tensor& zeros = values[variable_name(index, input)] = Tensor(type);
      if (type.quantization) write_real(zeros, std::vector<double>(type.shape.elements()));
    }
  });

  ir::Graph folded(ir::Graph::Lowering::exhaustive);
  Scope scope{folded};
  for (const std::int64_t initializer : initializers) {
    note_unknown_operators(reader, initializer);
    reader.read(initializer, {}, scope);
  }
  for (const auto& [name, value] : scope.variables) {
    require_supported(value.is_constant(), "the first value of variable {} is not a constant", name);
    values[name] = value.constant();
  }
  return values;
}

Operands declare_inputs(Reader& reader, const Entry& entry, const LoadOptions& options, ir::Graph& graph) {
  const schema::Subgraph& subgraph = reader.file().subgraph(entry.subgraph);
  Operands inputs;
  for (const std::int64_t index : numbers(subgraph.inputs())) {
    Operand& input = inputs.emplace_back();
    try {
      const schema::Tensor& tensor = item(subgraph.tensors(), index, "tensor");
      const std::string name = port_name(subgraph, entry.inputs, index);
      // Some converters list constants among the inputs too.
      if (Tensor constant = constant_of(reader.file(), subgraph, tensor);
          constant && constant.bytes().size() > 0) {
        input.value = graph.constant(std::move(constant), name);
        continue;
      }
      TensorType type = declared_type(reader.file(), subgraph, tensor);
      type.shape = formats::input_shape(options, graph.inputs().size(), type.shape);
      input.value = graph.input(name, type);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::unsupported) throw;
      reader.note_unsupported(error.what());
    }
  }
  return inputs;
}

/// For each variable, what its shape is in every run.
using StateShapes = std::map<std::string, Shape>;

/// Nothing if a variable's shape had to be opened, which calls for another try.
std::optional<ir::Graph> read_entry(Reader& reader, const Entry& entry, const LoadOptions& options,
                                    StateShapes& shapes) {
  ir::Graph graph;
  Scope scope{graph};
  note_unknown_operators(reader, entry.subgraph);
  const Operands inputs = declare_inputs(reader, entry, options, graph);

  // Variables that nothing changes, such as a trainable model's weights, are constants.
  const bool has_state = reader.changes_variables(entry.subgraph);
  for (const auto& [name, value] : first_values(reader, entry.subgraph)) {
    if (has_state) {
      const Shape& shape = shapes.try_emplace(name, value.shape()).first->second;
      scope.variables[name] = graph.input(name, {value.dtype(), shape, value.quantization()});
      graph.state.push_back(value);
    } else {
      scope.variables[name] = graph.constant(value, name);
    }
  }

  const Operands outputs = reader.read(entry.subgraph, inputs, scope);
  const schema::Subgraph& subgraph = reader.file().subgraph(entry.subgraph);
  const Ints indices = numbers(subgraph.outputs());
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    graph.output(port_name(subgraph, entry.outputs, indices[i]), outputs[i].value);
  }
  bool shapes_hold = true;
  for (auto& [name, shape] : shapes) {
    const Ref next = scope.variables[name];
    graph.output(name, next);
    if (may_equal(shape, next.shape())) continue;
    shape = either(shape, next.shape());
    shapes_hold = false;
  }
  return shapes_hold ? std::optional(std::move(graph)) : std::nullopt;
}

}  // namespace

bool recognises(std::span<const std::byte> bytes) {
  return bytes.size() >= 8 && schema::ModelBufferHasIdentifier(bytes.data());
}

ir::Graph read(const formats::Source& source) {
  const File file(source.file);
  const Entry entry = find_entry(file.model(), source.options.signature);
  Reader reader(file, abi::open_all(source.options.plugins));
  StateShapes shapes;
  std::optional<ir::Graph> graph;
  try {
    while (!graph) graph = read_entry(reader, entry, source.options, shapes);
  } catch (const Error&) {
    // Whatever goes wrong after something unsupported may be its consequence.
    reader.throw_if_any_unsupported();
    throw;
  }
  reader.throw_if_any_unsupported();
  return std::move(*graph);
}

}  // namespace ulna::tflite
