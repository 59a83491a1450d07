// Turns subgraphs into nodes.
//
// A graph has no variables, so the reader follows them as it goes: an assignment changes which value a name
// stands for. Branches and loops take the variables as further inputs and give them back as further outputs.
#pragma once

#include <map>

#include "abi/library.h"
#include "formats/tflite/file.h"
#include "graph/graph.h"

namespace ulna::tflite {

/// What a tensor of the file stands for: a value, or a handle on a variable.
struct Operand {
  ir::Ref value = {};
  std::string variable = {};
  /// It stands in for the result of an unsupported operator, or is computed from one that does.
  bool is_guess = false;
};
using Operands = std::vector<Operand>;

/// The graph that nodes are added to, and the present value of each variable in it.
struct Scope {
  ir::Graph& graph;
  std::map<std::string, ir::Ref> variables = {};
};

/// The name under which a tensor that is marked as a variable is kept in a Scope.
std::string variable_name(std::int64_t subgraph, std::int64_t tensor);

class Reader {
 public:
  Reader(const File& file, std::vector<abi::Library> plugins) : file_(file), plugins_(std::move(plugins)) {}

  const File& file() const { return file_; }
  /// The plug-in that defines a custom operator, or null.
  abi::Library definer_of(const schema::Operator& op) const;

  /// Adds a subgraph's operators to the scope, and gives its outputs.
  Operands read(std::int64_t subgraph, const Operands& arguments, Scope& scope);

  /// Calls `visit(index, op)` for each operator of a subgraph and of those that it branches or loops into.
  void for_each_operator(std::int64_t subgraph,
                         FunctionRef<void(std::int64_t, const schema::Operator&)> visit) const;
  bool reads_variable_tensor(std::int64_t subgraph, const schema::Operator& op) const;
  /// Whether running a subgraph can change a variable.
  bool changes_variables(std::int64_t subgraph) const;

  /// Reading goes on past what is unsupported, so that one message can list it all.
  void note_unsupported(const std::string& what, const std::string& node = {});
  bool has_unsupported() const { return !unsupported_.empty(); }
  void throw_if_any_unsupported() const;

 private:
  const File& file_;
  std::vector<abi::Library> plugins_;
  /// The subgraphs that are being read, outermost first.
  Ints callers_;
  std::int64_t operators_read_ = 0;
  /// For each thing that is unsupported, the first node that needs it.
  std::map<std::string, std::string> unsupported_;
};

/// The tensors of a subgraph that is being read.
class Frame {
 public:
  Frame(Reader& reader, std::int64_t subgraph, Scope& scope);

  Reader& reader() const { return reader_; }
  Scope& scope() const { return scope_; }

  const schema::Tensor& tensor(std::int64_t index) const {
    return item(subgraph_.tensors(), index, "tensor");
  }
  TensorType declared_type(std::int64_t index) const;
  Operand operand(std::int64_t index);
  bool is_guess(std::int64_t index) const {
    return index >= 0 && index < std::ssize(operands_) && operands_[index].is_guess;
  }
  /// From now on the tensor stands for `operand`, under the quantization that the file declares for it.
  void bind(std::int64_t index, Operand operand);

 private:
  Reader& reader_;
  std::int64_t index_;
  const schema::Subgraph& subgraph_;
  Scope& scope_;
  Operands operands_;
};

}  // namespace ulna::tflite
