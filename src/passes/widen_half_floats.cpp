// The narrowing that this rule adds is a Recode, which the next operator sees through. A Cast in the model
// stays, and rounds.
#include "ops/blocks.h"
#include "ops/convert.h"
#include "ops/regroup.h"
#include "ops/reshape.h"
#include "passes/passes.h"
#include "passes/patterns.h"

namespace ulna::passes {
namespace {

bool is_half(Ref x) { return x && (x.dtype() == DType::f16 || x.dtype() == DType::bf16); }
bool is_narrowed(Ref x) { return is_half(x) && made_by<ops::Recode>(x) != nullptr; }

Ref widened(Ref x) {
  if (!is_half(x)) return x;
  return is_narrowed(x) ? ops::recode(x.operand(0), {DType::f32}) : ops::cast(x, DType::f32);
}

/// The scales and zero points of blocked weights are read as they are stored.
bool stays_narrow(const ir::Op& op, std::size_t operand) {
  return op.is<ops::BlockMatMul>() && (operand == 2 || operand == 3);
}

bool gains_from_widening(const Match& match) {
  const ir::Op& op = match.op;
  if (op.traits().has_subgraphs || op.is<ops::Reinterpret>() || op.is<ops::Regroup>() ||
      op.is<ops::BlockGather>())
    return false;
  if (const auto* cast = op.as<ops::Cast>()) return cast->to == DType::f32 && is_narrowed(match.in[0]);
  const bool only_moves = moves_elements(op, match.in) || op.is<ops::ShapeOf>() || op.is<ops::Recode>();
  return std::ranges::any_of(match.in, only_moves ? is_narrowed : is_half);
}

}  // namespace

Refs widen_half_floats(Match& match) {
  if (!gains_from_widening(match)) return {};
  const ir::Types types = match.op.infer(match.in);
  Refs operands;
  for (const Ref operand : match.in)
    operands.push_back(stays_narrow(match.op, operands.size()) ? operand : widened(operand));
  Refs results = std::ranges::find_if(match.in, is_half)->graph().add_all(match.op, operands);
  for (std::size_t i = 0; i < results.size(); ++i)
    results[i] = ops::recode(results[i], ops::Encoding::of(types[i]));
  return results;
}

}  // namespace ulna::passes
