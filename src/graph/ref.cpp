#include "graph/ref.h"

#include "core/elements.h"
#include "graph/graph.h"

namespace ulna::ir {

Graph& Ref::graph() const {
  require(id_ != none, "a required operand is missing");
  return *graph_;
}

const TensorType& Ref::type() const { return graph().type(id_); }
const Tensor& Ref::constant() const { return graph().value(id_).constant; }

std::optional<Ints> Ref::integers() const {
  require(is_integer(dtype()), "expected integers, not {}", type());
  return constant() ? std::optional(read<std::int64_t>(constant())) : std::nullopt;
}

std::optional<double> Ref::scalar() const {
  return is_constant() && shape().elements() == 1 ? std::optional(read_real(constant()).front())
                                                  : std::nullopt;
}

const Node* Ref::producer() const {
  const NodeId node = graph().value(id_).producer;
  return node == none ? nullptr : &graph_->nodes()[node];
}

Ref Ref::operand(std::size_t index) const {
  const Node* node = producer();
  return node != nullptr && index < node->inputs.size() ? graph_->ref(node->inputs[index]) : Ref();
}

}  // namespace ulna::ir
