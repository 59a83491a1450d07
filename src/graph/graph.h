// The graph that readers build, passes rewrite and backends compile.
#pragma once

#include <deque>
#include <functional>
#include <map>

#include "core/error.h"
#include "graph/op.h"
#include "ulna/unstable/files.h"

namespace ulna::ir {

/// A node as the model's file has it.
struct Origin {
  std::string name;
  std::string type;

  bool operator==(const Origin&) const = default;
};

/// The file's nodes that one node stands for: several after a fusion. Null in a graph built by hand.
using Origins = std::shared_ptr<const std::vector<Origin>>;

std::string to_string(const Origin& origin);
/// Those of `a`, then those of `b` that are new.
Origins merge(const Origins& a, const Origins& b);

struct Node {
  Op op;
  /// `none` marks an optional operand that is left out.
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
  Origins origins;

  /// `none` also for an operand past the end.
  ValueId input(std::size_t index) const { return index < inputs.size() ? inputs[index] : none; }
  /// What to call the node in a message.
  std::string label() const;
};

/// The parts of a value that depend on the shapes of the model's inputs, in a specialised graph.
struct Variation {
  /// One bit for each open axis.
  std::uint8_t axes = 0;
  /// The value is a constant that is folded anew for each set of shapes.
  bool elements = false;

  explicit operator bool() const { return axes != 0 || elements; }
  bool along(int axis) const { return (axes >> axis & 1) != 0; }
};

struct Value {
  TensorType type;
  std::string name = {};
  Tensor constant = {};
  NodeId producer = none;
  Variation variation = {};
};

struct Output {
  std::string name;
  ValueId value;
};

/// For each port by its name, what the file calls each dimension. A name may be empty.
using DimensionNames = std::map<std::string, std::vector<std::string>>;

/// Nodes in topological order, and their values. A graph only grows, and references into it stay valid as it
/// does. Passes write a new one.
class Graph {
 public:
  /// How much `add` works out on the spot, rather than adding a node.
  enum class Lowering {
    /// Only small results of constants that are not quantized, so that readers can see through shape
    /// arithmetic while passes still find weights and composite operators as the file has them.
    minimal,
    /// Also expands what can be expanded, and folds constants unless that would take far more memory.
    full,
    /// Folds every constant and every empty result, for graphs whose shapes are all known.
    exhaustive,
  };

  /// Makes the uninitialised tensor that a folded result is written to.
  using Allocator = std::function<Tensor(TensorType)>;

  explicit Graph(Lowering lowering = Lowering::minimal, Allocator allocator = {})
      : lowering_(lowering), allocator_(std::move(allocator)) {}

  Ref input(std::string name, TensorType type);
  Ref constant(Tensor tensor, std::string name = {});
  void output(std::string name, Ref value);

  /// Validates the operands and returns the outputs. Errors name the node.
  Refs add_all(const Op& op, Inputs inputs);
  /// The first output, for the many operators that have one.
  Ref add(const Op& op, const Refs& inputs) { return add_all(op, inputs).front(); }
  /// Adds a copy of every node of `other`, fed from `inputs`, and returns its outputs.
  Refs add_graph(const Graph& other, Inputs inputs);

  /// For readers: the nodes added from now on come from this node of the file.
  void begin_source_node(std::string name, std::string type);
  /// The same, for nodes that are copied or rewritten.
  void set_origins(Origins origins) { origins_ = std::move(origins); }
  void set_origins(NodeId node, Origins origins) { nodes_[node].origins = std::move(origins); }
  void set_name(Ref value, std::string name) { values_[value.id()].name = std::move(name); }
  void set_variation(ValueId value, Variation variation) { values_[value].variation = variation; }
  /// Replaces a value's shape and elements. Nothing is inferred again, so the caller keeps the graph
  /// consistent.
  void redefine(ValueId value, const Shape& shape, Tensor constant) {
    values_[value].type.shape = shape;
    values_[value].constant = std::move(constant);
  }

  const std::deque<Node>& nodes() const { return nodes_; }
  const std::deque<Value>& values() const { return values_; }
  const Value& value(ValueId id) const { return values_[id]; }
  const TensorType& type(ValueId id) const { return values_[id].type; }
  const std::vector<ValueId>& inputs() const { return inputs_; }
  const std::vector<Output>& outputs() const { return outputs_; }
  Ref ref(ValueId id) { return {*this, id}; }

  /// For each value, how many operands and outputs of the graph it is.
  std::vector<int> count_uses() const;
  /// One tensor for each operand of `node`: absent unless it is a constant.
  std::vector<Tensor> constants_of(const Node& node) const;

  /// The first values of the model's state. The last `state.size()` inputs are the state before a run and the
  /// last `state.size()` outputs the state after it; a Session hides both from its user. A first value that
  /// is absent is zeros.
  std::vector<Tensor> state;
  /// How often each of the file's operators occurs, subgraphs aside.
  std::map<std::string, int> source_operators;
  /// The file that the graph was read from, for messages.
  std::string source;
  /// The bytes that the graph was read from. Passes copy neither these nor the names.
  unstable::ModelFiles files;
  DimensionNames dimension_names;

 private:
  Ref add_value(Value value);
  bool should_fold(const Op& op, Inputs inputs, const Types& outputs) const;
  Refs fold(const Op& op, Inputs inputs, Types outputs);

  std::deque<Node> nodes_;
  std::deque<Value> values_;
  std::vector<ValueId> inputs_;
  std::vector<Output> outputs_;
  Origins origins_;
  Lowering lowering_;
  Allocator allocator_;
  int nesting_ = 0;
};

/// The operator that makes `value`, or null if it is not a `T`.
template <Operator T>
const T* made_by(Ref value) {
  const Node* node = value ? value.producer() : nullptr;
  return node != nullptr ? node->op.as<T>() : nullptr;
}

/// Adds `op` to the graph of its first operand.
inline Ref emit(const Op& op, const Refs& inputs) { return inputs.at(0).graph().add(op, inputs); }

/// One line for each input, node and output.
std::string to_string(const Graph& graph);

}  // namespace ulna::ir
