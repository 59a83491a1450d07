// Operators that only move elements, each as a map from the result's indices to its operands'.
#include "backends/opencl/expression.h"
#include "ops/assemble.h"
#include "ops/gather.h"
#include "ops/reshape.h"
#include "ops/view.h"

namespace ulna::opencl {
namespace {

/// A number that is open if anything about the node is.
Size openness_of(const ir::Graph& graph, const ir::Node& node) {
  const bool varies = std::ranges::any_of(
      node.inputs, [&](ir::ValueId input) { return input != ir::none && graph.value(input).variation; });
  return {0, varies ? Size::mix(node.outputs[0], Shape::max_rank) : 0};
}

Lanes reshape(Expression& code, const ir::Node& node, const Run& run) {
  return code.read(node.inputs[0], run);
}

template <typename Op>
ops::View view_of(const ir::Graph& graph, const ir::Node& node) {
  const Shape& from = graph.type(node.inputs[0]).shape;
  return node.op.as<Op>()->view({.strides = strides_of(from)}, from, graph.type(node.outputs[0]).shape,
                                graph.constants_of(node));
}

template <typename Op>
Lanes view(Expression& code, const ir::Node& node, const Run& run) {
  const ops::View view = view_of<Op>(code.graph, node);
  const Size open = openness_of(code.graph, node);
  Strided strided{code.lowering.sizes(node.outputs[0]), {}, open.derive(view.offset, Shape::max_rank)};
  for (std::size_t axis = 0; axis < strided.sizes.size(); ++axis)
    strided.strides.push_back(open.derive(view.strides[axis], axis));
  return code.read_strided(node.inputs[0], strided, run);
}

/// Neighbours that lie far apart cost a cache line each.
template <typename Op>
int view_cost(const ir::Graph& graph, const ir::Node& node) {
  const Shape& shape = graph.type(node.outputs[0]).shape;
  int axis = shape.rank() - 1;
  while (axis > 0 && shape[axis] == 1) --axis;
  return axis < 0 || std::abs(view_of<Op>(graph, node).strides[axis]) <= 1 ? 1 : 8;
}

Lanes concat(Expression& code, const ir::Node& node, const Run& run) {
  const Sizes sizes = code.lowering.sizes(node.outputs[0]);
  const int axis = resolve_axis(node.op.as<ops::Concat>()->axis, sizes.rank());
  const auto length_of = [&](ir::ValueId piece) { return code.lowering.sizes(piece).product(axis); };
  if (std::ranges::any_of(node.inputs,
                          [&](ir::ValueId piece) { return length_of(piece).value % run.width != 0; }))
    return code.compute_apart(node, run);

  const std::string row = code.let_index(text("{} / {}", run.index, code.number(sizes.product(axis))));
  const std::string column = code.let_index(text("{} % {}", run.index, code.number(sizes.product(axis))));
  const Lanes result = code.declare(scalar_type(code.graph.type(node.outputs[0]).dtype), run.width, "0");
  Size start = 0;
  for (const ir::ValueId piece : node.inputs) {
    const std::string own = code.let_index(text("{} - {}", column, code.number(start)));
    const std::string length = code.number(length_of(piece));
    code.block(text("if ({} < {})", own, length), [&] {
      code.assign(result,
                  code.read(piece, {code.let_index(text("{} * {} + {}", row, length, own)), run.width}));
    });
    start = start + length_of(piece);
  }
  return result;
}

/// The position within `extent` that stands at `at`.
std::string mirrored(Expression& code, ops::PadMode mode, const std::string& at, Size extent) {
  if (mode == ops::PadMode::constant) return at;
  const std::string last = code.number(extent - 1);
  if (mode == ops::PadMode::edge || extent.value == 1) return text("clamp({}, 0, {})", at, last);
  const std::string period =
      code.number(mode == ops::PadMode::wrap ? extent : extent * 2 - (mode == ops::PadMode::reflect ? 2 : 0));
  const std::string phase = code.let("int", text("({} % {} + {}) % {}", at, period, period, period));
  return text("({} <= {} ? {} : {} - {} - {})", phase, last, phase, period,
              mode == ops::PadMode::symmetric ? 1 : 0, phase);
}

Lanes pad(Expression& code, const ir::Node& node, const Run& run) {
  const ops::PadMode mode = node.op.as<ops::Pad>()->mode;
  const Sizes from = code.lowering.sizes(node.inputs[0]);
  const Sizes to = code.lowering.sizes(node.outputs[0]);
  const auto amounts = ops::Pad::amounts(from.rank(), code.graph.constants_of(node));
  int last = from.rank() - 1;
  while (last >= 0 && amounts.before[last] == 0 && amounts.after[last] == 0) --last;
  if (last < 0) return code.read(node.inputs[0], run);
  const Size block = from.product(last + 1);
  const auto is_whole = [&](std::int64_t blocks) { return blocks * block.value % run.width == 0; };
  if (!is_whole(1) && !(mode == ops::PadMode::constant && is_whole(amounts.before[last]) &&
                        is_whole(from[last].value) && is_whole(to[last].value)))
    return code.compute_apart(node, run);

  const Size open = code.graph.value(node.inputs[1]).variation ? openness_of(code.graph, node) : Size();
  Lanes terms{text("{} % {}", run.index, code.number(block))};
  Lanes is_inside{"true"};
  for (int axis = 0; axis <= last; ++axis) {
    const std::string at =
        code.let("int", text("(int)({} / {} % {}) - {}", run.index, code.number(to.product(axis + 1)),
                             code.number(to[axis]), code.number(open.derive(amounts.before[axis], axis))));
    if (mode == ops::PadMode::constant)
      is_inside.push_back(text("(uint){} < {}", at, code.number(from[axis])));
    terms.push_back(
        text("(uint){} * {}", mirrored(code, mode, at, from[axis]), code.number(from.product(axis + 1))));
  }
  const ir::ValueId value = operand(node, 2);
  const Lanes result = code.declare(scalar_type(code.graph.type(node.outputs[0]).dtype), run.width,
                                    value == ir::none ? "0" : code.read(value, {"0"}).front());
  code.block(text("if ({})", join(is_inside, " && ")), [&] {
    code.assign(result, code.read(node.inputs[0], {code.let_index(join(terms, " + ")), run.width}));
  });
  return result;
}

Lanes gather(Expression& code, const ir::Node& node, const Run& run) {
  const auto& op = *node.op.as<ops::Gather>();
  const Sizes x = code.lowering.sizes(node.inputs[0]);
  const int axis = resolve_axis(op.axis, x.rank());
  if (x.product(axis + 1).value % run.width != 0) return code.compute_apart(node, run);
  const auto batch_axes = static_cast<int>(op.batch_axes);
  const std::string inner = code.number(x.product(axis + 1));
  const std::string count = code.number(code.lowering.sizes(node.inputs[1]).product(batch_axes));
  const std::string row = code.let_index(text("{} / {}", run.index, inner));
  const std::string outer = code.let_index(text("{} / {}", row, count));
  const std::string batch =
      batch_axes == 0 ? "0" : text("{} / {}", outer, code.number(x.product(batch_axes, axis)));
  const std::string index =
      code.checked_index(node, text("{} * {} + {} % {}", batch, count, row, count), x[axis]);
  const std::string source =
      text("({} * {} + {}) * {} + {} % {}", outer, code.number(x[axis]), index, inner, run.index, inner);
  return code.read(node.inputs[0], {code.let_index(source), run.width});
}

Lanes gather_elements(Expression& code, const ir::Node& node, const Run& run) {
  if (run.width > 1) return code.compute_apart(node, run);
  const Sizes x = code.lowering.sizes(node.inputs[0]);
  const Sizes to = code.lowering.sizes(node.outputs[0]);
  Lanes terms;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const std::string at =
        axis == resolve_axis(node.op.as<ops::GatherElements>()->axis, x.rank())
            ? code.checked_index(node, run.index, x[axis])
            : text("{} / {} % {}", run.index, code.number(to.product(axis + 1)), code.number(to[axis]));
    terms.push_back(text("{} * {}", at, code.number(x.product(axis + 1))));
  }
  return code.read(node.inputs[0], {code.let_index(join(terms, " + "))});
}

Lanes gather_nd(Expression& code, const ir::Node& node, const Run& run) {
  const auto batch_axes = static_cast<int>(node.op.as<ops::GatherND>()->batch_axes);
  const Sizes x = code.lowering.sizes(node.inputs[0]);
  const Sizes indices = code.lowering.sizes(node.inputs[1]);
  const auto depth = static_cast<int>(indices.back().value);
  const Size inner = x.product(batch_axes + depth);
  if (inner.value % run.width != 0) return code.compute_apart(node, run);
  const std::string entry = code.let_index(text("{} / {}", run.index, code.number(inner)));
  Lanes terms{text("{} % {}", run.index, code.number(inner)),
              text("{} / {} * {}", entry, code.number(indices.product(batch_axes, indices.rank() - 1)),
                   code.number(x.product(batch_axes)))};
  for (int i = 0; i < depth; ++i) {
    const std::string at = code.checked_index(node, text("{} * {} + {}", entry, depth, i), x[batch_axes + i]);
    terms.push_back(text("{} * {}", at, code.number(x.product(batch_axes + i + 1))));
  }
  return code.read(node.inputs[0], {code.let_index(join(terms, " + ")), run.width});
}

int is_free(const ir::Graph&, const ir::Node&) { return 0; }
int branches(const ir::Graph&, const ir::Node&) { return 8; }

}  // namespace

std::span<const Rule> movement_rules() {
  static constexpr std::array rules{
      Rule{ops::Reshape::name, nullptr, reshape, is_free, true},
      Rule{ops::Transpose::name, nullptr, view<ops::Transpose>, view_cost<ops::Transpose>},
      Rule{ops::Slice::name, nullptr, view<ops::Slice>, view_cost<ops::Slice>},
      Rule{ops::Broadcast::name, nullptr, view<ops::Broadcast>, view_cost<ops::Broadcast>},
      Rule{ops::Concat::name, nullptr, concat, branches},
      Rule{ops::Pad::name, nullptr, pad, branches},
      Rule{ops::Gather::name, nullptr, gather, branches},
      Rule{ops::GatherElements::name, nullptr, gather_elements, branches},
      Rule{ops::GatherND::name, nullptr, gather_nd, branches},
  };
  return rules;
}

}  // namespace ulna::opencl
