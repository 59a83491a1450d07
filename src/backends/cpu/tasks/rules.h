// The operators that the backend takes, by family.
#pragma once

#include "backends/cpu/tasks/task.h"

namespace ulna::cpu {

/// Which parts of a Fusion a node's task can take on.
struct Fusable {
  bool prologue = false;
  bool residual = false;
  bool epilogue = false;
  bool mean = false;
};

/// How the backend deals with one kind of operator.
struct Rule {
  std::string_view op;
  /// Why the node cannot be taken; empty if it can. `graph` has static shapes.
  std::string (*refuse)(const ir::Graph& graph, const ir::Node& node);
  /// Null for an operator without a kernel of its own, which is a view or an instruction of a program.
  std::unique_ptr<Task> (*prepare)(Context& context, const Fusion& fusion) = nullptr;
  /// Null if the task takes on nothing.
  Fusable (*fusable)(const Context& context, const ir::Node& node) = nullptr;
  /// Null, or which of the operator's nodes this rule is for. Such a rule comes before one that is for all.
  bool (*applies)(const ir::Graph& graph, const ir::Node& node) = nullptr;
};

std::span<const Rule> accumulate_rules();
std::span<const Rule> arg_extreme_rules();
std::span<const Rule> attention_rules();
std::span<const Rule> channel_scale_rules();
std::span<const Rule> conv_rules();
std::span<const Rule> conv_transpose_rules();
std::span<const Rule> detection_rules();
std::span<const Rule> determinant_rules();
std::span<const Rule> elementwise_rules();
std::span<const Rule> embedding_rules();
std::span<const Rule> fourier_rules();
std::span<const Rule> gather_rules();
std::span<const Rule> integer_lstm_rules();
std::span<const Rule> integer_matmul_rules();
std::span<const Rule> matmul_rules();
std::span<const Rule> movement_rules();
std::span<const Rule> narrow_matmul_rules();
std::span<const Rule> normalize_rules();
std::span<const Rule> phased_depthwise_rules();
std::span<const Rule> pool_rules();
std::span<const Rule> recurrent_rules();
std::span<const Rule> reduction_rules();
std::span<const Rule> resize_rules();
std::span<const Rule> rotate_rules();
std::span<const Rule> sampling_rules();
std::span<const Rule> search_rules();
std::span<const Rule> softmax_rules();
std::span<const Rule> view_rules();

/// The `prepare` of a task whose constructor does it all.
template <typename T>
std::unique_ptr<Task> construct(Context& context, const Fusion& fusion) {
  return std::make_unique<T>(context, fusion);
}

inline Fusable epilogue_only(const Context&, const ir::Node&) { return {.epilogue = true}; }

inline std::string never_refuse(const ir::Graph&, const ir::Node&) { return {}; }

/// Refuses unless the first operand and the result are both f32.
inline std::string unless_f32(const ir::Graph& graph, const ir::Node& node) {
  const TensorType& x = graph.type(node.inputs[0]);
  const TensorType& result = graph.type(node.outputs[0]);
  return is_f32(x) && is_f32(result)
             ? ""
             : text("no {} kernel from {} to {}", node.op.name(), x.dtype, result.dtype);
}

/// Refuses floats of other widths.
inline std::string unless_f32_or_integers(const ir::Graph& graph, const ir::Node& node) {
  return is_float(graph.type(node.inputs[0]).dtype) ? unless_f32(graph, node) : "";
}

}  // namespace ulna::cpu
