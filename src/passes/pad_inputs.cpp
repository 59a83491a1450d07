#include "graph/copier.h"
#include "ops/assemble.h"
#include "ops/convert.h"
#include "ops/decoder_attention.h"
#include "ops/reduce.h"
#include "ops/reshape.h"
#include "ops/view.h"
#include "passes/rewrite.h"
#include "passes/state_layout.h"

namespace ulna::passes {
namespace {

using Readers = std::vector<std::vector<const ir::Node*>>;

Readers live_readers(const Graph& graph) {
  Readers readers(graph.values().size());
  const std::vector<bool> live = live_nodes(graph);
  for (std::size_t id = 0; id < live.size(); ++id) {
    for (const ir::ValueId input : graph.nodes()[id].inputs) {
      if (live[id] && input != ir::none) readers[input].push_back(&graph.nodes()[id]);
    }
  }
  // A null reader stands for the caller.
  for (const ir::Output& output : graph.outputs()) readers[output.value].push_back(nullptr);
  return readers;
}

/// True if the node takes `cache` as a past whose length may be data.
bool reads_as_past(const ir::Node& node, ir::ValueId cache) {
  using enum ops::DecoderAttention::Operand;
  const auto* attention = node.op.as<ops::DecoderAttention>();
  return attention != nullptr && !attention->overwrites && node.input(starts) != ir::none &&
         std::ranges::count(node.inputs, cache) == 1 &&
         (node.input(past_keys) == cache || node.input(past_values) == cache);
}

/// The axis along which the node sums its integers, perhaps after a cast. Zeros there change nothing.
std::optional<int> summed_axis(const Graph& graph, const Readers& readers, const ir::Node& node) {
  if (const auto& next = readers[node.outputs[0]];
      node.op.is<ops::Cast>() && next.size() == 1 && next[0] != nullptr)
    return summed_axis(graph, readers, *next[0]);
  const auto* reduce = node.op.as<ops::Reduce>();
  if (reduce == nullptr || reduce->function != ops::ReduceFunction::sum || node.input(1) == ir::none)
    return std::nullopt;
  const TensorType& x = graph.type(node.inputs[0]);
  const Ints axes = read<std::int64_t>(graph.value(node.inputs[1]).constant);
  if (axes.size() != 1 || !is_integer(x.dtype) || x.quantization || !x.shape.has_rank()) return std::nullopt;
  return resolve_axis(axes[0], x.shape.rank());
}

/// The open axis of a visible input that is only summed or measured.
std::optional<int> counted_axis(const Graph& graph, const Readers& readers, ir::ValueId input) {
  std::optional<int> axis;
  for (const ir::Node* reader : readers[input]) {
    if (reader != nullptr && reader->op.is<ops::ShapeOf>()) continue;
    const std::optional<int> own = reader != nullptr ? summed_axis(graph, readers, *reader) : std::nullopt;
    if (!own || own != axis.value_or(*own) || graph.type(input).shape[*own] != any) return std::nullopt;
    axis = own;
  }
  return axis;
}

/// Copies the graph, with the lengths in use as a further input.
class Padder {
 public:
  Padder(const Graph& graph, std::span<const PaddedInput> padded) : graph_(graph), copier_(graph, result_) {
    copier_.copy_inputs();
    lengths_ = result_.input("lengths", {DType::i64, {std::ssize(padded)}});
    for (const PaddedInput& each : padded)
      paddings_.emplace(graph.inputs()[each.input], Padding{each.axis, std::ssize(paddings_)});
  }

  /// Gives nothing if a length decides a shape, since a plan would then be needed for each length anyway.
  std::optional<Graph> copy() && {
    const std::vector<bool> live = live_nodes(graph_);
    for (std::size_t id = 0; id < live.size(); ++id) {
      if (!live[id]) continue;
      const ir::Node& node = graph_.nodes()[id];
      Refs operands = copier_.begin_node(node);
      if (node.op.is<ops::DecoderAttention>() && !try_adding_held(node, operands)) return std::nullopt;
      const bool measures = node.op.is<ops::ShapeOf>() && paddings_.contains(node.inputs[0]);
      copier_.end_node(node,
                       measures ? Refs{shape_in_use(node, operands[0])} : result_.add_all(node.op, operands));
    }
    copier_.copy_outputs();
    return lengths_decide_a_shape() ? std::nullopt : std::optional(std::move(result_));
  }

 private:
  struct Padding {
    int axis;
    std::int64_t index;
  };

  Ref length_of(ir::ValueId input) const {
    return ops::slice(lengths_, 0, paddings_.at(input).index, paddings_.at(input).index + 1);
  }

  Ref shape_in_use(const ir::Node& node, Ref x) const {
    const auto& op = *node.op.as<ops::ShapeOf>();
    const std::int64_t first = ops::ShapeOf{0, op.first}.infer({&x, 1}).front().shape[0];
    Refs dims;
    for (std::int64_t axis = first; axis < first + graph_.type(node.outputs[0]).shape[0]; ++axis)
      dims.push_back(axis == paddings_.at(node.inputs[0]).axis ? length_of(node.inputs[0])
                                                               : ops::dimension(x, axis));
    return dims.empty() ? emit(op, {x}) : dims.size() == 1 ? dims[0] : ops::concat(dims, 0);
  }

  bool try_adding_held(const ir::Node& node, Refs& operands) const {
    using enum ops::DecoderAttention::Operand;
    const bool is_padded = paddings_.contains(node.input(past_keys));
    if (is_padded != paddings_.contains(node.input(past_values))) return false;
    if (!is_padded) return true;
    operands.resize(operand_count);
    operands[held] = ops::binary(ops::BinaryFunction::minimum, length_of(node.input(past_keys)),
                                 length_of(node.input(past_values)));
    return true;
  }

  bool lengths_decide_a_shape() const {
    std::vector<bool> depends(result_.values().size());
    depends[lengths_.id()] = true;
    for (const ir::Node& node : result_.nodes()) {
      for (std::size_t i = 0; i < node.inputs.size(); ++i) {
        if (node.inputs[i] == ir::none || !depends[node.inputs[i]]) continue;
        if (node.op.traits().deciding.contains(i) || node.op.traits().has_subgraphs) return true;
        for (const ir::ValueId output : node.outputs) depends[output] = !node.op.is<ops::ShapeOf>();
      }
    }
    return false;
  }

  const Graph& graph_;
  Graph result_;
  ir::Copier copier_;
  Ref lengths_;
  std::map<ir::ValueId, Padding> paddings_;
};

}  // namespace

std::vector<PaddedInput> pad_inputs(Graph& graph, std::span<const Cache> caches, std::size_t visible_inputs) {
  const Readers readers = live_readers(graph);
  std::vector<PaddedInput> padded;
  for (const Cache& cache : caches) {
    const ir::ValueId past = graph.inputs()[cache.input];
    if (graph.type(past).shape[cache.axis] != any) continue;
    const auto ignores_padding = [&](const ir::Node* reader) {
      return reader != nullptr &&
             (reader->op.is<ops::ShapeOf>() || (cache.axis == 2 && reads_as_past(*reader, past)));
    };
    if (!std::ranges::all_of(readers[past], ignores_padding)) return {};
    padded.push_back({cache.input, cache.axis});
  }
  if (padded.empty()) return {};
  for (std::size_t input = 0; input < visible_inputs; ++input) {
    if (const std::optional<int> axis = counted_axis(graph, readers, graph.inputs()[input]))
      padded.push_back({input, *axis});
  }
  std::optional<Graph> copy = Padder(graph, padded).copy();
  if (!copy) return {};
  graph = std::move(*copy);
  return padded;
}

}  // namespace ulna::passes
