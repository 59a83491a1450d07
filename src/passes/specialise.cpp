#include "passes/specialise.h"

#include "graph/copier.h"
#include "ops/assume.h"
#include "ops/binary.h"
#include "ops/control.h"

namespace ulna::passes {
namespace {

using ir::Graph;
using ir::Ref;
using ir::Refs;

constexpr std::uint8_t every_axis = 0xff;

std::uint8_t open_axes(const Shape& shape) {
  if (!shape.has_rank()) return every_axis;
  std::uint8_t axes = 0;
  for (int axis = 0; axis < shape.rank(); ++axis) axes |= shape[axis] == any ? 1 << axis : 0;
  return axes;
}

std::vector<ir::ValueId> ids_of(const Refs& values) {
  std::vector<ir::ValueId> ids(values.size());
  std::ranges::transform(values, ids.begin(), &Ref::id);
  return ids;
}

/// True if the branch's own types hold for any shapes that the If's operands may have.
bool takes_any_operands(const Graph& branch, const Graph& outer, const ir::Node& node) {
  return std::ranges::equal(branch.inputs(), std::span(node.inputs).subspan(1),
                            [&](ir::ValueId input, ir::ValueId operand) {
                              const Shape& declared = branch.type(input).shape;
                              return either(declared, outer.type(operand).shape) == declared;
                            });
}

class Specialiser {
 public:
  Specialiser(Graph& result, std::vector<Specialisation>* trace) : result_(result), trace_(trace) {}

  void copy_nodes(const Graph& graph, ir::Copier& copier) {
    for (const ir::Node& node : graph.nodes()) {
      const Refs operands = copier.begin_node(node);
      const auto* choice = node.op.as<ops::If>();
      const Graph* branch = choice != nullptr && choice->can_expand(operands)
                                ? choice->branch(operands[0].constant()).get()
                                : nullptr;
      if (branch != nullptr && takes_any_operands(*branch, graph, node)) {
        copier.end_node(node, inline_branch(*branch, operands));
        continue;
      }
      std::vector<std::uint8_t> axes(node.outputs.size());
      std::ranges::transform(node.outputs, axes.begin(),
                             [&](ir::ValueId id) { return open_axes(graph.type(id).shape); });
      copier.end_node(node, add(node.op, operands, axes));
    }
  }

 private:
  /// A branch is traced node by node, so that its weights stay fixed, and a new shape does not copy it again.
  /// Other inputs may then reshape it only if they take the same branch.
  Refs inline_branch(const Graph& branch, const Refs& operands) {
    const Ref taken = result_.constant(operands[0].constant());
    const Ref is_same = add(ops::Compare{ops::Relation::equal}, {operands[0], taken}, {0}).front();
    add(ops::Assume{"another branch is taken"}, {is_same, taken}, {0});
    ir::Copier copier(branch, result_, ir::Copier::Names::drop);
    for (std::size_t i = 0; i < branch.inputs().size(); ++i) copier.bind(branch.inputs()[i], operands[i + 1]);
    copy_nodes(branch, copier);
    Refs outputs;
    for (const ir::Output& output : branch.outputs()) outputs.push_back(copier[output.value]);
    return outputs;
  }

  /// `axes` has the open ones of each output.
  Refs add(const ir::Op& op, const Refs& operands, const std::vector<std::uint8_t>& axes) {
    const ir::ValueId first_value = values();
    const ir::NodeId first_node = nodes();
    Refs outputs = result_.add_all(op, operands);
    if (std::ranges::none_of(operands,
                             [&](Ref operand) { return operand && result_.value(operand.id()).variation; }))
      return outputs;
    // Nothing is known of the values inside an expansion.
    for (ir::ValueId id = first_value; id < values(); ++id)
      result_.set_variation(id, {every_axis, result_.ref(id).is_constant()});
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      if (outputs[i].id() >= first_value)
        result_.set_variation(outputs[i].id(), {axes[i], outputs[i].is_constant()});
    }
    if (trace_ != nullptr)
      trace_->push_back({op, ids_of(operands), ids_of(outputs), first_value, values(), first_node, nodes()});
    return outputs;
  }

  ir::ValueId values() const { return static_cast<ir::ValueId>(result_.values().size()); }
  ir::NodeId nodes() const { return static_cast<ir::NodeId>(result_.nodes().size()); }

  Graph& result_;
  std::vector<Specialisation>* trace_;
};

}  // namespace

Graph specialise(const Graph& graph, const ir::Types& input_types, ir::Tensors known_inputs,
                 Graph::Allocator allocator, std::vector<Specialisation>* trace) {
  Graph result(Graph::Lowering::exhaustive, std::move(allocator));
  ir::Copier copier(graph, result, ir::Copier::Names::drop);
  for (std::size_t i = 0; i < input_types.size(); ++i) {
    const ir::Value& declared = graph.value(graph.inputs()[i]);
    const Ref input = result.input(declared.name, input_types[i]);
    if (known_inputs[i])
      result.redefine(input.id(), input_types[i].shape, known_inputs[i].view_as(input_types[i]));
    result.set_variation(input.id(), {open_axes(declared.type.shape), input.is_constant()});
    copier.bind(graph.inputs()[i], input);
  }
  Specialiser(result, trace).copy_nodes(graph, copier);
  copier.copy_outputs();
  return result;
}

}  // namespace ulna::passes
