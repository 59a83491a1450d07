#include "ops/reshape.h"
#include "passes/layouts.h"
#include "passes/passes.h"

namespace ulna::passes {

Refs reshape_for_transpose(Match& match) {
  const auto* transpose = match.op.as<ops::Transpose>();
  if (transpose == nullptr || !match.in[0].shape().has_rank()) return {};
  if (!keeps_element_order(match.in[0].shape(), transpose->permutation)) return {};
  const Shape shape = transpose->infer(match.in).front().shape;
  if (std::ranges::count(shape, any) > 1 || shape.elements() == 0) return {};
  return {ops::reshape_to(match.in[0], shape)};
}

}  // namespace ulna::passes
