#include "passes/patterns.h"

#include "ops/assemble.h"
#include "ops/convert.h"
#include "ops/gather.h"
#include "ops/rearrange.h"
#include "ops/reshape.h"
#include "ops/resize.h"
#include "ops/view.h"

namespace ulna::passes {
namespace {

using ops::BinaryFunction;

const ops::Binary* plain(const ops::Binary* binary) {
  return binary != nullptr && binary->bounds == ops::Bounds{} && !binary->result ? binary : nullptr;
}

}  // namespace

bool is(Ref value, BinaryFunction function) {
  const ops::Binary* binary = plain(made_by<ops::Binary>(value));
  return binary != nullptr && binary->function == function;
}

bool is(Ref value, ops::UnaryFunction function) {
  const auto* unary = made_by<ops::Unary>(value);
  return unary != nullptr && unary->function == function && !unary->result;
}

const ops::Binary* float_arithmetic(const Match& match) {
  const ops::Binary* binary = plain(match.op.as<ops::Binary>());
  return binary != nullptr && is_float(match.in[0].dtype()) ? binary : nullptr;
}

std::optional<Linear> as_linear(const ir::Op& op, Inputs in) {
  const auto* unary = op.as<ops::Unary>();
  if (unary != nullptr && unary->function == ops::UnaryFunction::negate && is_float(in[0].dtype()))
    return Linear{in[0], -1};
  const ops::Binary* binary = plain(op.as<ops::Binary>());
  if (binary == nullptr || !is_float(in[0].dtype())) return {};
  const int side = in[0].is_constant() ? 1 : 0;
  const Ref base = in[side];
  const std::optional<double> number = in[1 - side].scalar();
  if (!number || in[1 - side].rank() > (base.shape().has_rank() ? base.rank() : 0)) return {};
  switch (binary->function) {
    case BinaryFunction::add: return Linear{base, 1, *number};
    case BinaryFunction::subtract: return side == 0 ? Linear{base, 1, -*number} : Linear{base, -1, *number};
    case BinaryFunction::multiply: return Linear{base, *number};
    case BinaryFunction::divide:
      return side == 0 && *number != 0 ? std::optional(Linear{base, 1 / *number}) : std::nullopt;
    default: return {};
  }
}

std::optional<Linear> as_linear(Ref value) {
  return value.producer() != nullptr ? as_linear(value.producer()->op, operands_of(value)) : std::nullopt;
}

bool moves_elements(const ir::Op& op, Inputs in) {
  if (const auto* resize = op.as<ops::Resize>())
    return resize->interpolation == ops::Interpolation::nearest &&
           resize->coordinates != ops::Coordinates::tf_crop_and_resize;
  if (op.is<ops::Pad>()) return !in[2];
  return op.is<ops::Transpose>() || op.is<ops::Reshape>() || op.is<ops::Squeeze>() ||
         op.is<ops::Unsqueeze>() || op.is<ops::Slice>() || op.is<ops::Split>() || op.is<ops::Concat>() ||
         op.is<ops::Broadcast>() || op.is<ops::Tile>() || op.is<ops::Gather>() ||
         op.is<ops::DepthToSpace>() || op.is<ops::SpaceToDepth>();
}

Ref stored_constant(Ref value) {
  const Ref stored = made_by<ops::Recode>(value) != nullptr ? value.operand(0) : value;
  return stored.is_constant() ? stored : Ref();
}

}  // namespace ulna::passes
