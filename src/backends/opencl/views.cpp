#include "backends/opencl/views.h"

#include "ops/reshape.h"
#include "ops/view.h"

namespace ulna::opencl {
namespace {

/// The same elements in the same order under another shape, unless one of its axes would span a gap.
std::optional<ops::View> reshaped(const ops::View& view, const Shape& from, const Shape& to) {
  ops::View result{view.offset};
  int axis = from.rank();
  // What is left of the run of evenly spaced elements at hand.
  std::int64_t left = 1;
  std::int64_t stride = 1;
  for (int own = to.rank() - 1; own >= 0; --own) {
    while (left % to[own] != 0) {
      if (from[--axis] == 1) continue;
      if (left == 1) stride = view.strides[axis];
      if (view.strides[axis] != left * stride) return std::nullopt;
      left *= from[axis];
    }
    result.strides[own] = stride;
    stride *= to[own];
    left /= to[own];
  }
  return result;
}

struct Composed {
  ir::ValueId base;
  ops::View view;
  std::vector<const ir::Node*> nodes = {};
  bool is_open = false;
};

template <typename... Views>
std::optional<ops::View> through(const ir::Graph& graph, const ir::Node& node, const ops::View& view) {
  const Shape& from = graph.type(node.inputs[0]).shape;
  const Shape& to = graph.type(node.outputs[0]).shape;
  std::optional<ops::View> result;
  ((node.op.is<Views>() && (result = node.op.as<Views>()->view(view, from, to, graph.constants_of(node)))),
   ...);
  return node.op.is<ops::Reshape>() ? reshaped(view, from, to) : result;
}

Composed compose(const Lowering& lowering, ir::ValueId value) {
  const ir::Graph& graph = lowering.graph;
  Composed own{
      value, {.strides = strides_of(graph.type(value).shape)}, {}, graph.value(value).variation.axes != 0};
  if (lowering.storage[value].is_stored || !is_view(lowering.producer(value))) return own;
  const ir::Node& node = lowering.producer(value);
  Composed inner = compose(lowering, node.inputs[0]);
  const std::optional<ops::View> view =
      through<ops::Transpose, ops::Slice, ops::Broadcast>(graph, node, inner.view);
  if (!view) return own;
  inner.view = *view;
  inner.nodes.push_back(&node);
  inner.is_open = inner.is_open || std::ranges::any_of(node.inputs, [&](ir::ValueId input) {
                    return input != ir::none && graph.value(input).variation;
                  });
  return inner;
}

Size sized(const Composed& composed, ir::ValueId value, std::int64_t number, int tag) {
  return Size(0, composed.is_open ? Size::mix(value, Shape::max_rank + 1) : 0).derive(number, tag);
}

}  // namespace

bool is_view(const ir::Node& node) {
  return node.op.is<ops::Reshape>() || node.op.is<ops::Transpose>() || node.op.is<ops::Slice>() ||
         node.op.is<ops::Broadcast>();
}

ValueView view_under(const Lowering& lowering, ir::ValueId value) {
  const Composed composed = compose(lowering, value);
  Strided view{lowering.sizes(value), {}, sized(composed, value, composed.view.offset, Shape::max_rank)};
  for (int axis = 0; axis < std::ssize(view.sizes); ++axis)
    view.strides.push_back(sized(composed, value, composed.view.strides[axis], axis));
  return {composed.base, std::move(view), composed.nodes};
}

std::optional<StoredRows> stored_rows(const Lowering& lowering, ir::ValueId value, std::int64_t alignment) {
  const Composed composed = compose(lowering, value);
  if (!lowering.storage[composed.base].is_stored || lowering.graph.value(composed.base).constant)
    return std::nullopt;
  const Shape& shape = lowering.type(value).shape;
  const std::optional<ops::View> view =
      reshaped(composed.view, shape, {shape.elements() / shape[-1], shape[-1]});
  if (!view || view->strides[1] != 1) return std::nullopt;
  // Rows without gaps have a pitch that the kernel knows already.
  const Size length = lowering.sizes(value).back();
  StoredRows rows{
      composed.base, view->offset == 0 ? 0 : sized(composed, value, view->offset, Shape::max_rank),
      view->strides[0] == length.value ? length
                                       : sized(composed, value, view->strides[0], Shape::max_rank + 1)};
  while (const std::optional<Piece>& piece = lowering.storage[rows.buffer].piece) {
    if (piece->length.value != rows.pitch.value || rows.start.value + length.value > rows.pitch.value)
      return std::nullopt;
    rows = {piece->whole, piece->start + rows.start, piece->pitch};
  }
  const bool is_aligned =
      rows.start.value % alignment == 0 && rows.pitch.value % alignment == 0 && rows.pitch.value >= 0;
  return is_aligned ? std::optional(rows) : std::nullopt;
}

}  // namespace ulna::opencl
