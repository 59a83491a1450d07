#include "formats/onnx/node.h"

#include "formats/onnx/onnx.h"
#include "formats/onnx/scope.h"

namespace ulna::onnx {
namespace {

template <typename T>
const T& single(const std::vector<T>& values, std::string_view name) {
  require(values.size() == 1, "the attribute '{}' is missing or of the wrong kind", name);
  return values.front();
}

const std::map<std::string_view, Converter>& converter_table() {
  static const auto table = [] {
    std::map<std::string_view, Converter> all;
    for (const auto family :
         {attention_converters,  block_converters,     control_converters,     decoder_converters,
          deformable_converters, einsum_converters,    elementwise_converters, image_converters,
          indexing_converters,   layer_converters,     loss_converters,        microsoft_converters,
          norm_converters,       quantized_converters, recurrent_converters,   reduction_converters,
          sequence_converters,   shape_converters,     signal_converters,      source_converters}) {
      for (const Converter& converter : family()) all.emplace(converter.name, converter);
    }
    return all;
  }();
  return table;
}

}  // namespace

Node::Node(Scope& scope, const NodeMessage& message, Attributes attributes, ir::Operands<Value> values,
           Inputs in, std::int64_t opset)
    : scope(scope),
      graph(scope.graph()),
      values(values),
      in(in),
      opset(opset),
      message_(message),
      attributes_(std::move(attributes)) {}

const AttributeMessage& Node::attribute(std::string_view name) {
  static const AttributeMessage absent;
  const auto found = attributes_.find(name);
  if (found == attributes_.end()) return absent;
  read_.insert(found->first);
  return *found->second;
}

std::int64_t Node::integer(std::string_view name, std::optional<std::int64_t> otherwise) {
  return otherwise && !has(name) ? *otherwise : single(attribute(name).integers, name);
}

std::int64_t Node::axis(std::optional<std::int64_t> otherwise) {
  const std::int64_t given = integer("axis", otherwise);
  require(given >= -Shape::max_rank && given <= Shape::max_rank, "axis {} is out of range", given);
  return given;
}

float Node::real(std::string_view name, std::optional<float> otherwise) {
  return otherwise && !has(name) ? *otherwise : static_cast<float>(single(attribute(name).reals, name));
}

std::string_view Node::string(std::string_view name, std::optional<std::string_view> otherwise) {
  return otherwise && !has(name) ? *otherwise : single(attribute(name).strings, name);
}

Tensor Node::tensor(std::string_view name) {
  return scope.read_tensor(single(attribute(name).tensors, name));
}

const GraphMessage& Node::subgraph(std::string_view name) { return single(attribute(name).graphs, name); }

DType Node::type(std::string_view name, std::optional<DType> otherwise) {
  const std::int64_t code = integer(name, otherwise ? std::optional(0) : std::nullopt);
  try {
    return code == 0 && otherwise ? *otherwise : element_type(code);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::unsupported) throw;
    throw Refusal("{}", error.what());
  }
}

Ref Node::list(std::string_view name, std::size_t input) {
  return has(name) ? constant(integers(name)) : in[input];
}

void Node::only(std::string_view name, std::int64_t value) {
  const std::int64_t given = integer(name, value);
  if (given != value) throw Refusal("{} = {}", name, given);
}

void Node::without(std::initializer_list<std::size_t> inputs) const {
  for (const std::size_t input : inputs) {
    if (in[input]) throw Refusal("input {}", input);
  }
}

std::vector<std::string_view> Node::unread_attributes() const {
  std::vector<std::string_view> names;
  for (const auto& [name, attribute] : attributes_) {
    // ONNX reserves names that start with two underscores for the notes of tools.
    if (!read_.contains(name) && !name.starts_with("__")) names.push_back(name);
  }
  return names;
}

Ref Node::constant(DType dtype, double value) const {
  return graph.constant(make_tensor({dtype}, std::vector{value}));
}

const Converter* find_converter(std::string_view name) {
  const auto found = converter_table().find(name);
  return found == converter_table().end() ? nullptr : &found->second;
}

std::vector<std::string> operator_names() {
  std::vector<std::string> names;
  for (const auto& [name, converter] : converter_table()) names.emplace_back(name);
  return names;
}

}  // namespace ulna::onnx
