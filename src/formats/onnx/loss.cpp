#include "formats/onnx/formulas.h"
#include "ops/gather.h"

namespace ulna::onnx {
namespace {

enum class Reduction : std::uint8_t { mean, sum, none };

Ref negative_log_likelihood(Node& node, Ref logarithms) {
  Ref labels = cast(node.in[1], DType::i64);
  const Ref zero = scalar_like(logarithms, 0);
  Ref counted = broadcast_to(node.constant(DType::boolean, 1), shape_of(labels));
  if (node.has("ignore_index")) {
    counted = compare(Relation::not_equal, labels, static_cast<double>(node.integer("ignore_index")));
    labels = select(counted, labels, scalar_like(labels, 0));
  }
  const Ref weights =
      select(counted, node.in[2] ? gather(node.in[2], labels) : scalar_like(logarithms, 1), zero);
  const Ref picked = squeeze(emit(GatherElements{1}, {logarithms, unsqueeze(labels, {1})}), {1});
  const Ref losses = select(counted, unary(UnaryFunction::negate, picked) * weights, zero);

  const auto reduction = node.choice<Reduction>(
      "reduction", {{"mean", Reduction::mean}, {"sum", Reduction::sum}, {"none", Reduction::none}});
  if (reduction == Reduction::none) return losses;
  const auto total = [](Ref x) { return emit(Reduce{ReduceFunction::sum}, {x}); };
  return reduction == Reduction::sum ? total(losses) : total(losses) / total(weights);
}

Results cross_entropy(Node& node) {
  const Ref logarithms = emit(Softmax{.axis = 1, .logarithm = true}, {node.in[0]});
  return {negative_log_likelihood(node, logarithms), logarithms};
}

}  // namespace

Converters loss_converters() {
  return {
      {"NegativeLogLikelihoodLoss",
       [](Node& node) -> Results { return negative_log_likelihood(node, node.in[0]); }},
      {"SoftmaxCrossEntropyLoss", cross_entropy},
  };
}

}  // namespace ulna::onnx
