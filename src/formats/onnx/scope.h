// Walks over a graph or a function's body, and keeps track of what its names stand for.
#pragma once

#include <unordered_map>

#include "abi/library.h"
#include "formats/onnx/node.h"
#include "formats/onnx/tensors.h"

namespace ulna::onnx {

/// What all the scopes of one model share.
struct Reading {
  const ModelMessage& model;
  TensorReader tensors;
  std::vector<abi::Library> plugins;
  /// Everything unsupported that has been met, each with the first place where it was.
  std::map<std::string, std::string> refusals = {};
  std::int64_t nodes_converted = 0;
  /// A node has asked for `Scope::draw_index`, so the model must count its runs.
  bool has_seeds = false;

  void throw_refusals() const;
};

using Names = std::vector<std::string_view>;

class Scope {
 public:
  /// The model's own scope.
  Scope(Reading& reading, ir::Graph& graph);

  ir::Graph& graph() const { return graph_; }
  Tensor read_tensor(const TensorMessage& message) const { return reading_.tensors.read(message); }
  Value operator[](std::string_view name) const;

  /// Declares those inputs of the main graph that have no initializer, or are `overridden`.
  void declare_inputs(const GraphMessage& message, const LoadOptions& options);
  /// Declares the number of earlier runs as the graph's state, and returns its next value.
  Ref count_runs();
  /// Tells apart the draws of a seeded operator: the number of the run, then the turn of each enclosing loop.
  Ref draw_index();
  /// Converts the main graph, whose outputs must be tensors.
  Refs convert_main(const GraphMessage& message);

  /// The names of this scope that some subgraphs use, but for constants, which are shared instead.
  Names captured_by(std::initializer_list<const GraphMessage*> subgraphs) const;
  /// The operands that pass those names to a subgraph.
  Refs operands_for(const Names& captured) const;
  /// Converts a subgraph into `target`, with `arguments` for its inputs. If that is another graph, it gets a
  /// further input for each of `operands_for(captured)`. A loop passes its `turn`.
  Values convert_subgraph(const GraphMessage& message, ir::Graph& target, const Values& arguments,
                          const Names& captured = {}, Ref turn = {}) const;

 private:
  Scope(const Scope& outer, ir::Graph& graph);

  /// Converts the graph's initializers and nodes, and returns its outputs.
  Values convert(const GraphMessage& message);
  /// Null if the name is not defined.
  const Value* look_up(std::string_view name) const;
  const Value& find(std::string_view name) const;
  std::int64_t opset_of(std::string_view domain) const;
  Node::Attributes attributes_of(const NodeMessage& message) const;
  void convert_node(const NodeMessage& message);
  Values outputs_of(const NodeMessage& message, const std::string& type, ir::Operands<Value> values);
  Values call(const FunctionMessage& function, const NodeMessage& message, ir::Operands<Value> inputs) const;
  /// Notes a refusal and makes up a value, so that reading can go on and find the other refusals.
  Ref stand_in(std::string reason, std::string place);
  Ref made_up_value(Ref like = {});
  /// False only if nothing that the node reads is made up, or computed from what is.
  bool may_read_guesses(const NodeMessage& message) const;
  /// Notes the unknown operators in the subgraphs of a node that could not be converted.
  void note_operators_inside(const NodeMessage& message);

  Reading& reading_;
  ir::Graph& graph_;
  /// Null in the model's scope and in a function's, which see no other names.
  const Scope* outer_ = nullptr;
  const Opsets* opsets_;
  /// Those of the call, inside a function.
  Node::Attributes call_attributes_;
  int depth_ = 0;
  std::unordered_map<std::string_view, Value> values_;
  /// The names whose types and shapes rest on a made-up value.
  std::set<std::string_view> guesses_;
};

}  // namespace ulna::onnx
