// A model does not say how large its state is before the first run, if a dimension of that is open.
#include "ops/assemble.h"
#include "ops/control.h"
#include "ops/write_cache.h"
#include "passes/dimensions.h"
#include "passes/state_layout.h"

namespace ulna::passes {
namespace {

/// True if the graph joins something to that axis of an input, or of a part of it.
bool grows(const Graph& graph, ir::ValueId input, int axis) {
  // Refs are handles for building, but nothing is added here.
  const auto ref = [&](ir::ValueId value) { return const_cast<Graph&>(graph).ref(value); };
  const auto is_that_axis = [&](ir::ValueId value, std::int64_t own) {
    const Shape& shape = graph.type(value).shape;
    return shape.has_rank() &&
           source_of(ref(value), resolve_axis(own, shape.rank())) == Dimension{ref(input), axis};
  };
  return std::ranges::any_of(graph.nodes(), [&](const ir::Node& node) {
    if (const auto* concat = node.op.as<ops::Concat>())
      return std::ranges::any_of(node.inputs,
                                 [&](ir::ValueId piece) { return is_that_axis(piece, concat->axis); });
    if (const auto* write = node.op.as<ops::WriteCache>())
      return node.input(3) != ir::none && is_that_axis(node.inputs[0], write->axis);
    const auto* choice = node.op.as<ops::If>();
    for (std::size_t i = 1; choice != nullptr && i < node.inputs.size(); ++i) {
      for (const ir::Subgraph& branch : {choice->then_branch, choice->else_branch}) {
        if (node.inputs[i] == input && grows(*branch, branch->inputs()[i - 1], axis)) return true;
      }
    }
    return false;
  });
}

/// The dimension of a visible input that has the same name.
std::optional<FirstSize> namesake(const Graph& graph, std::size_t input, int axis,
                                  const ir::DimensionNames& names) {
  const auto names_of = [&](std::size_t i) {
    const auto found = names.find(graph.value(graph.inputs()[i]).name);
    return found != names.end() ? std::span(found->second) : std::span<const std::string>();
  };
  const std::span own = names_of(input);
  if (axis >= std::ssize(own) || own[axis].empty()) return std::nullopt;
  for (std::size_t other = 0; other < graph.inputs().size() - graph.state.size(); ++other) {
    const std::span theirs = names_of(other);
    if (const auto found = std::ranges::find(theirs, own[axis]); found != theirs.end())
      return FirstSize{other, found - theirs.begin()};
  }
  return std::nullopt;
}

/// The batch is taken to be the first axis of the first input that has one.
FirstSize guess_batch(const Graph& graph) {
  for (std::size_t input = 0; input < graph.inputs().size() - graph.state.size(); ++input) {
    const Shape& shape = graph.type(graph.inputs()[input]).shape;
    if (shape.has_rank() && shape.rank() > 0) return {input, 0, true};
  }
  return {std::nullopt, 1, true};
}

}  // namespace

Shape first_shape(std::span<const FirstSize> sizes, ir::Tensors visible_inputs) {
  Shape shape;
  for (const FirstSize& size : sizes)
    shape.push_back(size.input ? visible_inputs[*size.input].shape()[size.number] : size.number);
  return shape;
}

std::vector<FirstSize> first_sizes(const Graph& graph, std::size_t input, std::size_t output,
                                   const ir::DimensionNames& names) {
  const Shape& shape = graph.type(graph.inputs()[input]).shape;
  const Shape next = with_rank(graph.type(graph.outputs()[output].value).shape, shape.rank());
  std::vector<FirstSize> sizes(shape.rank(), {std::nullopt, 0});
  std::optional<int> unexplained;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] != any) {
      sizes[axis].number = shape[axis];
    } else if (grows(graph, graph.inputs()[input], axis)) {
      continue;
    } else if (const std::optional<FirstSize> named = namesake(graph, input, axis, names)) {
      sizes[axis] = *named;
    } else if (next[axis] != any) {
      sizes[axis].number = next[axis];
    } else if (!unexplained) {
      unexplained = axis;
    }
  }
  if (unexplained &&
      std::ranges::none_of(sizes, [](const FirstSize& size) { return size.input.has_value(); }))
    sizes[*unexplained] = guess_batch(graph);
  return sizes;
}

}  // namespace ulna::passes
