#include "passes/state_layout.h"

#include <numeric>

#include "graph/copier.h"
#include "ops/convert.h"
#include "ops/view.h"
#include "passes/rewrite.h"

namespace ulna::passes {
namespace {

/// The graph with other outputs, and only the nodes that those need.
Graph giving(const Graph& graph, std::span<const ir::Output> outputs) {
  Graph result;
  ir::Copier copier(graph, result);
  copier.copy_inputs();
  for (const ir::Node& node : graph.nodes()) copier.copy_node(node);
  for (const ir::Output& output : outputs) result.output(output.name, copier[output.value]);
  result.source = graph.source;
  return rewrite(result, {}).graph;
}

/// A model of halves is computed in f32. Its state then stays in f32 too, rather than be converted on the way
/// in and again on the way out.
Graph with_wide_state(const Graph& graph) {
  std::vector<ir::Output> outputs = graph.outputs();
  std::vector<bool> is_widened(graph.values().size());
  for (std::size_t back = 1; back <= graph.state.size(); ++back) {
    ir::ValueId& next = outputs[outputs.size() - back].value;
    const ir::Value& value = graph.value(next);
    if (graph.state[graph.state.size() - back] || value.producer == ir::none || !is_float(value.type.dtype))
      continue;
    const ir::Node& maker = graph.nodes()[value.producer];
    if (!maker.op.is<ops::Recode>() || graph.type(maker.inputs[0]).dtype != DType::f32) continue;
    next = maker.inputs[0];
    is_widened[graph.inputs()[graph.inputs().size() - back]] = true;
  }
  Graph result;
  ir::Copier copier(graph, result);
  std::map<ir::ValueId, Ref> wide;
  for (const ir::ValueId id : graph.inputs()) {
    const ir::Value& input = graph.value(id);
    wide[id] =
        result.input(input.name, is_widened[id] ? TensorType{DType::f32, input.type.shape} : input.type);
    copier.bind(id, is_widened[id] ? ops::cast(wide[id], input.type.dtype) : wide[id]);
  }
  for (const ir::Node& node : graph.nodes()) {
    const auto* cast = node.op.as<ops::Cast>();
    const bool widens = cast != nullptr && cast->to == DType::f32 && is_widened[node.inputs[0]];
    widens ? copier.end_node(node, {wide[node.inputs[0]]}) : copier.copy_node(node);
  }
  for (const ir::Output& output : outputs) result.output(output.name, copier[output.value]);
  result.state = graph.state;
  result.source = graph.source;
  return result;
}

/// The permutation that moves `axis` to the front.
Ints rows_first(int axis, int rank) {
  Ints order(rank);
  std::iota(order.begin(), order.end(), 0);
  std::rotate(order.begin(), order.begin() + axis, order.begin() + axis + 1);
  return order;
}

/// Each transpose stands beside the node that it serves. It is then a view in that node's part of the graph,
/// and no large buffer waits for it.
Graph with_rows_first(const Graph& graph, std::span<const Cache> caches) {
  Graph result;
  ir::Copier copier(graph, result);
  std::map<ir::ValueId, int> past_axes;
  std::multimap<ir::ValueId, const Cache*> by_rows;
  for (const Cache& cache : caches) {
    past_axes[graph.inputs()[cache.input]] = cache.axis;
    by_rows.emplace(graph.outputs()[cache.output].value, &cache);
  }
  for (const ir::ValueId id : graph.inputs()) {
    TensorType type = graph.type(id);
    if (past_axes.contains(id)) {
      const Ints order = rows_first(past_axes[id], type.shape.rank());
      for (int axis = 0; axis < type.shape.rank(); ++axis)
        type.shape[axis] = graph.type(id).shape[order[axis]];
    }
    copier.bind(id, result.input(graph.value(id).name, type));
  }
  const auto as_declared = [&](ir::ValueId id) {
    if (const auto past = past_axes.extract(id))
      copier.bind(id, ops::move_axis(copier[id], 0, past.mapped()));
    return copier[id];
  };
  std::map<std::size_t, Ref> rows;
  const auto add_rows = [&](ir::ValueId id) {
    while (const auto entry = by_rows.extract(id)) {
      const Cache& cache = *entry.mapped();
      rows[cache.output] = ops::transpose(
          as_declared(id), rows_first(cache.axis, graph.type(graph.inputs()[cache.input]).shape.rank()));
    }
  };
  for (const ir::Node& node : graph.nodes()) {
    result.set_origins(node.origins);
    std::ranges::for_each(node.inputs, as_declared);
    copier.copy_node(node);
    std::ranges::for_each(node.outputs, add_rows);
  }
  for (std::size_t i = 0; i < graph.outputs().size(); ++i) {
    const auto& [name, value] = graph.outputs()[i];
    add_rows(value);
    result.output(name, rows.contains(i) ? rows[i] : as_declared(value));
  }
  result.source = graph.source;
  return result;
}

}  // namespace

StateLayout lay_out_state(Graph& graph, const Graph& source, const ir::DimensionNames& names) {
  const bool has_pairs =
      !std::ranges::all_of(graph.state, [](const Tensor& first) { return static_cast<bool>(first); });
  if (has_pairs) graph = with_wide_state(graph);
  const std::size_t first_input = count_visible_inputs(graph);
  const std::size_t first_output = graph.outputs().size() - graph.state.size();
  StateLayout layout;
  std::vector<Cache> caches;
  for (std::size_t i = 0; i < graph.state.size(); ++i) {
    const StatePorts ports{first_input + i, first_output + i};
    StateSlot& slot = layout.slots.emplace_back(
        StateSlot{"the model's state", graph.type(graph.inputs()[ports.input]), graph.state[i]});
    if (slot.first) continue;
    slot.name = name_of_state(source, ports);
    slot.first_sizes = first_sizes(source, ports, names);
    slot.is_made_once = is_made_once(source, ports);
    const std::optional<int> axis = cache_axis(graph, ports);
    slot.is_cache = axis.has_value();
    if (!axis) continue;
    caches.push_back({ports, *axis});
    std::rotate(slot.first_sizes.begin(), slot.first_sizes.begin() + *axis,
                slot.first_sizes.begin() + *axis + 1);
  }
  if (caches.empty()) return layout;

  const Graph updated = with_cache_updates(graph, caches);
  auto update = updated.outputs().begin() + std::ssize(graph.outputs());
  std::vector<ir::Output> outputs(updated.outputs().begin(), update);
  for (const Cache& cache : caches) {
    outputs[cache.output] = *update++;
    outputs.push_back(*update++);
    outputs.push_back(*update++);
  }
  graph = giving(updated, outputs);
  layout.padded = pad_inputs(graph, caches, first_input);
  graph = with_rows_first(graph, caches);
  for (const Cache& cache : caches)
    layout.slots[cache.input - first_input].type = graph.type(graph.inputs()[cache.input]);
  for (PaddedInput& padded : layout.padded) padded.axis = padded.input < first_input ? padded.axis : 0;
  return layout;
}

}  // namespace ulna::passes
