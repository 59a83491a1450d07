// What the converter of an operator sees.
#pragma once

#include <set>

#include "formats/onnx/messages.h"
#include "formats/onnx/value.h"
#include "ops/common.h"

namespace ulna::onnx {

using ir::emit;
using ir::Inputs;
using ir::Ref;
using ir::Refs;

class Scope;

/// Refuses what a node itself asks for. Unlike a complaint about its operands, this holds even if those are
/// only the reader's guesses at what an unsupported operator gives.
struct Refusal : Error {
  template <typename... Args>
  explicit Refusal(std::string_view pattern, const Args&... arguments)
      : Error(ErrorKind::unsupported, text(pattern, arguments...)) {}
};

/// A node of the file, with its inputs converted. It notes which attributes are read, since the reader
/// refuses a node that has any other.
class Node {
 public:
  using Attributes = std::map<std::string_view, const AttributeMessage*>;

  Node(Scope& scope, const NodeMessage& message, Attributes attributes, ir::Operands<Value> values, Inputs in,
       std::int64_t opset);

  Scope& scope;
  ir::Graph& graph;
  const ir::Operands<Value> values;
  /// The same, but a sequence is absent.
  const Inputs in;
  /// The version of the node's domain.
  const std::int64_t opset;

  std::size_t output_count() const { return message_.outputs.size(); }
  bool wants(std::size_t output) const {
    return output < output_count() && !message_.outputs[output].empty();
  }

  /// Without a second argument the attribute is required.
  std::int64_t integer(std::string_view name, std::optional<std::int64_t> otherwise = {});
  float real(std::string_view name, std::optional<float> otherwise = {});
  std::string_view string(std::string_view name, std::optional<std::string_view> otherwise = {});
  bool flag(std::string_view name, bool otherwise = false) { return integer(name, otherwise ? 1 : 0) != 0; }
  /// The attribute "axis", small enough to count with even where no rank is known to hold it against.
  std::int64_t axis(std::optional<std::int64_t> otherwise = {});
  /// An absent list is empty.
  Ints integers(std::string_view name) { return attribute(name).integers; }
  std::vector<double> reals(std::string_view name) { return attribute(name).reals; }
  std::vector<std::string_view> strings(std::string_view name) { return attribute(name).strings; }
  Tensor tensor(std::string_view name);
  const GraphMessage& subgraph(std::string_view name);
  /// The element type that an attribute names.
  DType type(std::string_view name, std::optional<DType> otherwise = {});
  bool has(std::string_view name) const { return attributes_.contains(name); }

  /// What a string attribute stands for. The first choice is the default.
  template <typename T>
  T choice(std::string_view name, std::initializer_list<std::pair<std::string_view, T>> choices) {
    const std::string_view given = string(name, choices.begin()->first);
    for (const auto& [spelling, value] : choices) {
      if (spelling == given) return value;
    }
    throw Refusal("{} = '{}'", name, given);
  }

  /// A list that old opsets give as an attribute and new ones as an input; absent if it is neither.
  Ref list(std::string_view name, std::size_t input);
  /// For attributes that cannot change the result.
  void ignore(std::initializer_list<std::string_view> names) { read_.insert(names); }
  /// Refuses the node unless an integer attribute is absent or has this value.
  void only(std::string_view name, std::int64_t value);
  /// Refuses the node if it has any of these inputs.
  void without(std::initializer_list<std::size_t> inputs) const;
  std::vector<std::string_view> unread_attributes() const;

  Ref constant(const Ints& values) const { return ops::integer_list(graph, values); }
  Ref constant(DType dtype, double value) const;

 private:
  const AttributeMessage& attribute(std::string_view name);

  const NodeMessage& message_;
  Attributes attributes_;
  std::set<std::string_view> read_;
};

/// What a converter returns: one value or several. Outputs that the node does not want may be left out.
struct Results : Refs {
  Results(Ref value) : Refs{value} {}
  Results(Refs values) : Refs(std::move(values)) {}
  Results(std::initializer_list<Ref> values) : Refs(values) {}
};

struct Converter {
  std::string_view name;
  Results (*convert)(Node& node) = nullptr;
  /// Takes the place of `convert` for an operator that may take or give sequences.
  Values (*convert_values)(Node& node) = nullptr;
};
using Converters = std::vector<Converter>;

/// Each family of operators has a file of its own.
Converters attention_converters();
Converters block_converters();
Converters control_converters();
Converters decoder_converters();
Converters deformable_converters();
Converters einsum_converters();
Converters elementwise_converters();
Converters image_converters();
Converters indexing_converters();
Converters layer_converters();
Converters loss_converters();
Converters microsoft_converters();
Converters norm_converters();
Converters quantized_converters();
Converters recurrent_converters();
Converters reduction_converters();
Converters sequence_converters();
Converters shape_converters();
Converters signal_converters();
Converters source_converters();

/// Null for an operator that Ulna does not read.
const Converter* find_converter(std::string_view name);

}  // namespace ulna::onnx
