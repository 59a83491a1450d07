// A Normalize takes its rows from the last axes, which for an instance or group norm means channels first.
// Between convolutions that would cost two transposes, so these become statistics and elementwise arithmetic.
#include "ops/normalize.h"
#include "ops/reshape.h"
#include "ops/view.h"
#include "passes/dimensions.h"
#include "passes/layouts.h"
#include "passes/passes.h"
#include "passes/patterns.h"

namespace ulna::passes {
namespace {

using ops::BinaryFunction;

/// True for an image of floats whose channels have just been moved from last to first.
bool is_transposed_image(Ref x) {
  const auto* transpose = made_by<ops::Transpose>(x);
  if (transpose == nullptr || x.dtype() != DType::f32 || !x.operand(0).shape().has_rank() || x.rank() < 3)
    return false;
  return inverse(transpose->permutation) == channels_last_order(x.rank()) && x.shape()[1] > 0 &&
         comes_from_image(x.operand(0));
}

Refs normalize(Ref x, const ops::GroupStatistics& op) {
  const Ref image = x.operand(0);
  const Refs statistics = image.graph().add_all(op, Refs{image});
  return {ops::transpose(ops::multiply(ops::subtract(image, statistics[0]), statistics[1]),
                         made_by<ops::Transpose>(x)->permutation)};
}

/// The operator, if it is a norm that centres its rows and has no scale or bias.
const ops::Normalize* plain_norm(const ir::Op& op, Inputs in) {
  const auto* norm = op.as<ops::Normalize>();
  return norm != nullptr && norm->centre && !in[1] && !in[2] ? norm : nullptr;
}

/// The operand of `value` if that only adds zeros or multiplies by ones, and otherwise `value` itself.
/// PyTorch gives the norm of the groups a scale of ones and a bias of zeros.
Ref skip_neutral(Match& match, Ref value, BinaryFunction function, double neutral) {
  if (!is(value, function) || !value.operand(1).is_constant() || value.shape() != value.operand(0).shape())
    return value;
  const std::vector<double> numbers = read<double>(value.operand(1).constant());
  const bool is_neutral = std::ranges::count(numbers, neutral) == std::ssize(numbers);
  return is_neutral && match.absorb<ops::Binary>(value) != nullptr ? value.operand(0) : value;
}

/// True if the reshape on offer, whose operand has the batch and the elements of `x`, gives it the shape of
/// `x`.
bool restores_shape(const Match& match, Ref x) {
  const std::optional<Dimensions> target = dimensions_in(match.in[1]);
  if (!target || std::ssize(*target) != x.rank()) return false;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Dimension& wanted = (*target)[axis];
    const bool is_kept = axis == 0 && wanted == Dimension{{}, 0} && match.op.as<ops::Reshape>()->zero_keeps;
    if (!is_kept && wanted != Dimension{{}, -1} && !are_equal(wanted, source_of(x, axis))) return false;
  }
  return true;
}

/// The groups are rows of [batch, groups, -1], which `match` reshapes to the image again.
Refs normalize_rows_of_groups(Match& match) {
  const Ref normed = skip_neutral(match, skip_neutral(match, match.in[0], BinaryFunction::add, 0),
                                  BinaryFunction::multiply, 1);
  if (match.absorb<ops::Normalize>(normed) == nullptr) return {};
  const ops::Normalize* norm = plain_norm(normed.producer()->op, operands_of(normed));
  const Ref rows = normed.operand(0);
  const auto* grouping = match.absorb<ops::Reshape>(rows);
  if (norm == nullptr || norm->axes != 1 || grouping == nullptr || !is_transposed_image(rows.operand(0)))
    return {};
  const Ref x = rows.operand(0);
  const Ints grouped = rows.operand(1).integers().value_or(Ints());
  if (grouped.size() != 3 || grouped[1] <= 0 || x.shape()[1] % grouped[1] != 0) return {};
  const bool keeps_batch =
      grouped[0] == 0 ? grouping->zero_keeps : grouped[0] > 0 && grouped[0] == x.shape()[0];
  if (!keeps_batch || (grouped[2] != -1 && !x.shape().is_static()) || !restores_shape(match, x)) return {};
  return normalize(x, {x.shape()[1] / grouped[1], norm->epsilon});
}

/// A scale for each channel joins the factor, which spares a pass over the image.
Refs absorb_scale(Match& match) {
  const ops::Binary* binary = float_arithmetic(match);
  if (binary == nullptr || binary->function != BinaryFunction::multiply) return {};
  const Ref normed = match.in[0];
  const Ref scale = match.in[1];
  if (!is(normed, BinaryFunction::multiply) || made_by<ops::GroupStatistics>(normed.operand(1)) == nullptr ||
      !is_finite_constant(scale) || scale.rank() > normed.rank() ||
      broadcast(scale.shape(), normed.operand(1).shape()) != normed.operand(1).shape() ||
      match.absorb<ops::Binary>(normed) == nullptr)
    return {};
  return {ops::multiply(normed.operand(0), ops::multiply(normed.operand(1), scale))};
}

}  // namespace

Refs normalize_channels_last(Match& match) {
  if (match.op.is<ops::Reshape>()) return normalize_rows_of_groups(match);
  const ops::Normalize* norm = plain_norm(match.op, match.in);
  if (norm == nullptr) return absorb_scale(match);
  const Ref x = match.in[0];
  if (!is_transposed_image(x) || norm->axes < x.rank() - 2 || norm->axes == x.rank()) return {};
  return normalize(x, {norm->axes == x.rank() - 2 ? 1 : x.shape()[1], norm->epsilon});
}

}  // namespace ulna::passes
