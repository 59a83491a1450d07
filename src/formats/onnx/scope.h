// Walks over a graph or a function's body, and keeps track of what its names stand for.
#pragma once

#include <unordered_map>

#include "formats/onnx/node.h"
#include "formats/onnx/tensors.h"
#include "plugin/library.h"

namespace ulna::onnx {

/// What all the scopes of one model share.
struct Reading {
  const ModelMessage& model;
  TensorReader tensors;
  std::vector<plugin::Library> plugins;
  /// Everything unsupported that has been met, each with the first place where it was.
  std::map<std::string, std::string> refusals = {};
  std::int64_t nodes_converted = 0;

  void throw_refusals() const;
};

using Names = std::vector<std::string_view>;

class Scope {
 public:
  /// The model's own scope.
  Scope(Reading& reading, ir::Graph& graph);

  ir::Graph& graph() const { return graph_; }
  Tensor read_tensor(const TensorMessage& message) const { return reading_.tensors.read(message); }
  Ref operator[](std::string_view name) const;

  /// Declares those inputs of the main graph that have no initializer.
  void declare_inputs(const GraphMessage& message);
  /// Converts the graph's initializers and nodes, and returns its outputs.
  Refs convert(const GraphMessage& message);

  /// The names of this scope that some subgraphs use, but for constants, which are shared instead.
  Names captured_by(std::initializer_list<const GraphMessage*> subgraphs) const;
  /// Converts a subgraph into `target`, with `arguments` for its inputs. If that is another graph, it gets a
  /// further input for each of `captured`.
  Refs convert_subgraph(const GraphMessage& message, ir::Graph& target, Inputs arguments,
                        const Names& captured = {}) const;

 private:
  Scope(const Scope& outer, ir::Graph& graph);

  Ref find(std::string_view name) const;
  Node::Attributes attributes_of(const NodeMessage& message) const;
  void convert_node(const NodeMessage& message);
  Refs outputs_of(const NodeMessage& message, const std::string& type, Inputs inputs);
  Refs call(const FunctionMessage& function, const NodeMessage& message, Inputs inputs) const;
  /// Notes a refusal and makes up a value, so that reading can go on and find the other refusals.
  Ref stand_in(std::string reason, std::string place, Ref like = {});

  Reading& reading_;
  ir::Graph& graph_;
  /// Null in the model's scope and in a function's, which see no other names.
  const Scope* outer_ = nullptr;
  const Opsets* opsets_;
  /// Those of the call, inside a function.
  Node::Attributes call_attributes_;
  int depth_ = 0;
  std::unordered_map<std::string_view, Ref> values_;
};

}  // namespace ulna::onnx
