#include "ops/conv.h"
#include "ops/convert.h"
#include "ops/matmul.h"
#include "ops/view.h"
#include "passes/passes.h"

namespace ulna::passes {
namespace {

/// True if `weights` are a constant widened to f32, which the operator can do as it reads them.
bool is_widened_constant(Ref weights) {
  if (weights.dtype() != DType::f32 || !weights.operand(0).is_constant()) return false;
  const TensorType& stored = weights.operand(0).type();
  const bool narrow_float = is_float(stored.dtype) && stored.dtype != DType::f64;
  return made_by<ops::Recode>(weights) != nullptr ? narrow_float || stored.quantization
                                                  : narrow_float && made_by<ops::Cast>(weights) != nullptr;
}

bool swaps_last_two_axes(const Ints& permutation) {
  Ints restored = permutation;
  if (restored.size() < 2) return false;
  std::swap(restored.end()[-1], restored.end()[-2]);
  return std::ranges::is_sorted(restored);
}

}  // namespace

Refs absorb_weight_conversions(Match& match) {
  const auto* matmul = match.op.as<ops::MatMul>();
  if (matmul == nullptr && !match.op.is<ops::Conv>()) return {};
  const Ref weights = match.in[1];
  const Refs inputs{match.in[0], weights.operand(0), match.in[2]};
  if (is_widened_constant(weights)) return match.with_inputs(inputs);

  const auto* transpose = made_by<ops::Transpose>(weights);
  if (matmul == nullptr || transpose == nullptr || !swaps_last_two_axes(transpose->permutation)) return {};
  match.absorb<ops::Transpose>(weights);
  ops::MatMul flipped = *matmul;
  flipped.transpose_b = !flipped.transpose_b;
  return {emit(flipped, inputs)};
}

}  // namespace ulna::passes
