#include "ops/matmul.h"
#include "ops/reshape.h"
#include "passes/passes.h"

namespace ulna::passes {

Refs sink_row_reshapes(Match& match) {
  const Ref rows = match.in[0];
  if (!match.op.is<ops::MatMul>() || made_by<ops::Reshape>(rows) == nullptr) return {};
  const Shape source = rows.operand(0).shape();
  const Shape shape = match.op.infer(match.in).front().shape;
  if (!shape.has_rank() || shape.rank() != 2 || shape[1] <= 0 || !source.has_rank() || source.rank() <= 2 ||
      source[-1] <= 0 || rows.shape()[1] != source[-1])
    return {};
  return {ops::reshape(emit(match.op, {rows.operand(0), match.in[1], match.in[2]}), {-1, shape[1]})};
}

}  // namespace ulna::passes
