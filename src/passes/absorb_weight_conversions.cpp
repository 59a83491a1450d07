#include "ops/conv_transpose.h"
#include "ops/convert.h"
#include "ops/matmul.h"
#include "ops/view.h"
#include "passes/passes.h"

namespace ulna::passes {
namespace {

/// True if `weights` are a constant widened to f32, which the operator can do as it reads them.
bool is_widened_constant(Ref weights) {
  if (weights.dtype() != DType::f32 || !weights.operand(0).is_constant()) return false;
  const TensorType stored = weights.operand(0).type();
  const bool narrow_float = is_float(stored.dtype) && stored.dtype != DType::f64;
  return made_by<ops::Recode>(weights) != nullptr ? narrow_float || stored.quantization
                                                  : narrow_float && made_by<ops::Cast>(weights) != nullptr;
}

}  // namespace

Refs absorb_weight_conversions(Match& match) {
  const auto* matmul = match.op.as<ops::MatMul>();
  if (matmul == nullptr && !match.op.is<ops::Conv>() && !match.op.is<ops::ConvTranspose>()) return {};
  const Ref weights = match.in[1];
  Refs inputs(match.in.begin(), match.in.end());
  inputs[1] = weights.operand(0);
  if (is_widened_constant(weights)) return match.with_inputs(inputs);

  // Of a transpose that takes the last axis to the last but one, the product can do the costly part.
  const auto* transpose = made_by<ops::Transpose>(weights);
  if (matmul == nullptr || transpose == nullptr) return {};
  Ints rest = transpose->permutation;
  std::swap(rest.end()[-1], rest.end()[-2]);
  if (rest.back() != weights.rank() - 1) return {};
  match.absorb<ops::Transpose>(weights);
  inputs[1] = ops::transpose(inputs[1], rest);
  ops::MatMul flipped = *matmul;
  flipped.transpose_b = !flipped.transpose_b;
  return {emit(flipped, inputs)};
}

}  // namespace ulna::passes
