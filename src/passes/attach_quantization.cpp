#include "ops/convert.h"
#include "passes/passes.h"

namespace ulna::passes {

Refs attach_quantization(Match& match) {
  const Ref x = match.in[0];
  if (const auto* reinterpret = match.op.as<ops::Reinterpret>()) {
    if (x.is_constant()) return {ops::reinterpret(x, reinterpret->as)};
    if (made_by<ops::Reinterpret>(x) != nullptr) return {ops::reinterpret(x.operand(0), reinterpret->as)};
  }
  // Models trained with quantization store float weights, and quantize them in the graph.
  const auto* recode = match.op.as<ops::Recode>();
  if (recode == nullptr || !recode->to.quantization || !x.is_constant()) return {};
  const std::array weights{Tensor(recode->infer(match.in).front())};
  recode->reference(std::array{x.constant()}, weights);
  return {x.graph().constant(weights[0])};
}

}  // namespace ulna::passes
