// Works out how large a state is before the first run, where the model leaves a dimension of it open. Each
// such dimension goes by the first of these that applies:
//
//   1. The model appends to it, and so it starts at 0.
//   2. A visible input has a dimension of the same name.
//   3. The state's output has a fixed size there.
//   4. An operator needs it to equal a dimension of a visible input.
//   5. The model's first step makes the state anew, so that it may start empty.
//   6. It is the only one left, and is guessed to be the batch.
//
// If none does, the state is refused.
#include "ops/assemble.h"
#include "ops/control.h"
#include "ops/convert.h"
#include "ops/gather.h"
#include "ops/recurrent.h"
#include "ops/write_cache.h"
#include "passes/dimensions.h"
#include "passes/patterns.h"
#include "passes/state_layout.h"

namespace ulna::passes {
namespace {

/// One axis of a state's input, and the nodes that have to do with it.
class StateAxis {
 public:
  // Refs are handles for building, but nothing is added through these.
  StateAxis(const Graph& graph, StatePorts ports, int axis)
      : graph_(const_cast<Graph&>(graph)),
        ports_(ports),
        own_{graph_.ref(graph.inputs()[ports.input]), axis} {}

  /// True if the output is made of elements that were joined to this axis, and then only moved.
  bool grows() const {
    if (const std::optional<StatePorts> inner = ports_in_branches(graph_, ports_)) {
      const ops::If& choice = *made_by<ops::If>(output());
      const auto axis = static_cast<int>(own_.number);
      return StateAxis(*choice.then_branch, *inner, axis).grows() ||
             StateAxis(*choice.else_branch, *inner, axis).grows();
    }
    std::vector<bool> is_seen(graph_.values().size());
    for (Refs pending{output()}; !pending.empty();) {
      const Ref value = pending.back();
      pending.pop_back();
      if (value.producer() == nullptr || is_seen[value.id()]) continue;
      is_seen[value.id()] = true;
      const ir::Op& op = value.producer()->op;
      const Refs in = operands_of(value);
      const auto* write = op.as<ops::WriteCache>();
      if (write != nullptr && value.operand(3) && is_own(in[0], write->axis)) return true;
      if (const auto* concat = op.as<ops::Concat>()) {
        if (std::ranges::any_of(in, [&](Ref piece) { return is_own(piece, concat->axis); })) return true;
        pending.insert(pending.end(), in.begin(), in.end());
      } else if (moves_elements(op, in) || op.is<ops::Cast>()) {
        pending.push_back(in[0]);
      }
    }
    return false;
  }

  /// True if rows are written into this axis, whose size is then a capacity.
  bool is_written() const {
    return std::ranges::any_of(graph_.nodes(), [&](const ir::Node& node) {
      const auto* write = node.op.as<ops::WriteCache>();
      const auto* scatter = node.op.as<ops::ScatterElements>();
      return (write != nullptr || scatter != nullptr) &&
             is_own(ref(node.inputs[0]), write != nullptr ? write->axis : scatter->axis);
    });
  }

  /// The size of something that an operator needs to equal this axis.
  std::optional<FirstSize> partner() const {
    for (const ir::Node& node : graph_.nodes()) {
      for (const Dimensions& equal : equal_dimensions(node)) {
        if (std::ranges::count(equal, own_) == 0) continue;
        for (const auto& [tensor, number] : equal) {
          if (!tensor) return FirstSize{std::nullopt, number};
          const std::size_t input = std::ranges::find(graph_.inputs(), tensor.id()) - graph_.inputs().begin();
          if (input < count_visible_inputs(graph_)) return FirstSize{input, number};
        }
      }
    }
    return std::nullopt;
  }

 private:
  Ref ref(ir::ValueId value) const { return graph_.ref(value); }
  Ref output() const { return ref(graph_.outputs()[ports_.output].value); }
  bool is_own(Ref x, std::int64_t axis) const {
    return x.shape().has_rank() && source_of(x, resolve_axis(axis, x.rank())) == own_;
  }

  /// The sources of the dimensions that a Concat or a recurrent layer needs to be equal.
  std::vector<Dimensions> equal_dimensions(const ir::Node& node) const {
    std::vector<Dimensions> sets;
    const auto add = [&](ir::ValueId value, int axis) {
      if (value != ir::none && ref(value).shape().has_rank())
        sets.back().push_back(source_of(ref(value), axis));
    };
    if (node.op.is<ops::Lstm>() || node.op.is<ops::Gru>() || node.op.is<ops::Rnn>()) {
      sets.emplace_back();
      add(node.input(ops::recurrent::x), 1);
      add(node.input(ops::recurrent::first_output), 0);
      if (node.op.is<ops::Lstm>()) add(node.input(ops::recurrent::first_cell), 0);
    }
    const auto* concat = node.op.as<ops::Concat>();
    const Shape& joined = graph_.type(node.outputs[0]).shape;
    for (int axis = 0; concat != nullptr && joined.has_rank() && axis < joined.rank(); ++axis) {
      if (axis == resolve_axis(concat->axis, joined.rank())) continue;
      sets.emplace_back();
      for (const ir::ValueId piece : node.inputs) add(piece, axis);
    }
    return sets;
  }

  Graph& graph_;
  StatePorts ports_;
  Dimension own_;
};

/// The dimension of a visible input that has the same name.
std::optional<FirstSize> namesake(const Graph& graph, std::size_t input, int axis,
                                  const ir::DimensionNames& names) {
  const auto names_of = [&](std::size_t i) {
    const auto found = names.find(graph.value(graph.inputs()[i]).name);
    return found != names.end() ? std::span(found->second) : std::span<const std::string>();
  };
  const std::span own = names_of(input);
  if (axis >= std::ssize(own) || own[axis].empty()) return std::nullopt;
  for (std::size_t other = 0; other < count_visible_inputs(graph); ++other) {
    const std::span theirs = names_of(other);
    if (const auto found = std::ranges::find(theirs, own[axis]); found != theirs.end())
      return FirstSize{other, found - theirs.begin()};
  }
  return std::nullopt;
}

/// The batch is taken to be the first axis of the first input that has one.
FirstSize guess_batch(const Graph& graph) {
  for (std::size_t input = 0; input < count_visible_inputs(graph); ++input) {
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

std::vector<FirstSize> first_sizes(const Graph& graph, StatePorts ports, const ir::DimensionNames& names) {
  const Shape& shape = graph.type(graph.inputs()[ports.input]).shape;
  const Shape next = with_rank(graph.type(graph.outputs()[ports.output].value).shape, shape.rank());
  const auto size_of_open = [&](const StateAxis& own, int axis) -> std::optional<FirstSize> {
    if (own.grows()) return FirstSize{std::nullopt, 0};
    if (const std::optional<FirstSize> named = namesake(graph, ports.input, axis, names)) return named;
    if (next[axis] != any) return FirstSize{std::nullopt, next[axis]};
    if (const std::optional<FirstSize> partner = own.partner()) return partner;
    return is_made_once(graph, ports) ? std::optional(FirstSize{std::nullopt, 0}) : std::nullopt;
  };
  std::vector<std::optional<FirstSize>> found(shape.rank());
  for (int axis = 0; axis < shape.rank(); ++axis)
    found[axis] =
        shape[axis] != any ? FirstSize{std::nullopt, shape[axis]} : size_of_open({graph, ports, axis}, axis);

  std::vector<FirstSize> sizes;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (const std::optional<FirstSize>& known = found[axis]) {
      sizes.push_back(*known);
      continue;
    }
    const bool may_be_the_batch =
        std::ranges::count(found, false, &std::optional<FirstSize>::has_value) == 1 &&
        std::ranges::none_of(sizes, [](const FirstSize& size) { return size.input.has_value(); });
    require_argument(
        may_be_the_batch && !StateAxis(graph, ports, axis).is_written(),
        "{}: nothing says how large axis {} of {} is at first; fix it in the model, or feed this input",
        name_of_state(graph, ports), axis, shape);
    sizes.push_back(guess_batch(graph));
  }
  return sizes;
}

}  // namespace ulna::passes
