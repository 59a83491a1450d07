#include "ops/attention.h"
#include "ops/matmul.h"
#include "ops/reduce.h"
#include "ops/reshape.h"
#include "ops/view.h"
#include "passes/passes.h"
#include "passes/patterns.h"

namespace ulna::passes {
namespace {

using ops::BinaryFunction;

/// Added to any score, a number this low gives itself, so selecting it is the same as adding it.
constexpr double overwhelming = -1e30;

bool is_plain(const ops::MatMul& op, Inputs in) {
  return op.bounds == ops::Bounds{} && !op.result && !in[2] && in[0].dtype() == DType::f32 &&
         in[1].dtype() == DType::f32;
}

/// Scores, taken apart as scale * q k' + the sum of some masks.
struct Scores {
  Ref product;
  double scale = 1;
  Refs masks = {};
  /// Selects between the scores and an overwhelming number.
  Refs selects = {};
};

std::optional<Scores> take_apart(Match& match, Ref value, bool may_mask, int depth = 0) {
  constexpr int deepest = 4;
  if (depth > deepest || !match.is_used_once(value)) return {};
  if (const auto* product = match.absorb<ops::MatMul>(value))
    return product->transpose_b && is_plain(*product, operands_of(value)) ? std::optional(Scores{value})
                                                                          : std::nullopt;
  match.absorb<ops::Binary>(value);
  if (const std::optional<Linear> scaled = as_linear(value); scaled && scaled->offset == 0) {
    std::optional<Scores> scores = take_apart(match, scaled->base, false, depth + 1);
    if (scores) scores->scale *= scaled->slope;
    return scores;
  }
  const bool selects = match.absorb<ops::Select>(value) != nullptr;
  if (!may_mask || (!selects && !is(value, BinaryFunction::add))) return {};
  for (const int side : {0, 1}) {
    const Ref other = value.operand((selects ? 1 : 0) + 1 - side);
    if (selects && other.scalar().value_or(0) > overwhelming) continue;
    std::optional<Scores> scores =
        take_apart(match, value.operand((selects ? 1 : 0) + side), true, depth + 1);
    if (!scores) continue;
    (selects ? scores->selects : scores->masks).push_back(selects ? value : other);
    return scores;
  }
  return {};
}

bool changes_nothing(Ref mask, Ref scores) {
  if (!mask.is_constant() || broadcast(scores.shape(), mask.shape()) != scores.shape()) return false;
  return std::ranges::count(read<double>(mask.constant()), 0.0) == mask.shape().elements();
}

/// True for "0 where the weights are NaN", which is how PyTorch spells what a wholly masked query gives.
bool zeroes_nan(Ref value) {
  const Ref test = value.operand(0);
  const auto* compare = made_by<ops::Select>(value) != nullptr ? made_by<ops::Compare>(test) : nullptr;
  return compare != nullptr && compare->relation == ops::Relation::not_equal &&
         value.operand(1).scalar() == 0.0 && test.operand(0) == value.operand(2) &&
         test.operand(1) == value.operand(2) && test.shape() == value.shape();
}

Ref mask_of(const Scores& scores) {
  Refs masks = scores.masks;
  for (const Ref select : scores.selects) {
    const auto side = [&](Ref x) { return x.is_constant() ? x : ops::scalar_like(x, 0); };
    masks.push_back(ops::select(select.operand(0), side(select.operand(1)), side(select.operand(2))));
  }
  Ref total;
  for (const Ref mask : masks) {
    if (!changes_nothing(mask, scores.product)) total = total ? ops::add(total, mask) : mask;
  }
  return total;
}

/// Queries or keys without their constant factor, which goes into `scale`.
Ref unscaled(Match& match, Ref x, double& scale) {
  const auto* transpose = match.is_used_once(x) ? made_by<ops::Transpose>(x) : nullptr;
  const Ref inner = transpose != nullptr ? x.operand(0) : x;
  const std::optional<Linear> scaled = as_linear(inner);
  if (!scaled || scaled->offset != 0 || match.absorb<ops::Binary>(inner) == nullptr) return x;
  scale *= scaled->slope;
  return transpose != nullptr ? emit(*transpose, {scaled->base}) : scaled->base;
}

}  // namespace

Refs recognise_attention(Match& match) {
  const auto* product = match.op.as<ops::MatMul>();
  if (product == nullptr || product->transpose_b || !is_plain(*product, match.in)) return {};
  const bool is_guarded = zeroes_nan(match.in[0]) && match.is_used_once(match.in[0]);
  const Ref weights = is_guarded ? match.in[0].operand(2) : match.in[0];
  const auto* softmax = is_guarded ? made_by<ops::Softmax>(weights) : match.absorb<ops::Softmax>(weights);
  if (softmax == nullptr || softmax->logarithm || softmax->beta != 1 || !weights.shape().has_rank())
    return {};
  const int rank = weights.rank();
  if ((rank != 3 && rank != 4) || resolve_axis(softmax->axis, rank) != rank - 1) return {};
  std::optional<Scores> scores = take_apart(match, weights.operand(0), true);
  if (!scores) return {};
  Refs operands{scores->product.operand(0), scores->product.operand(1), match.in[1]};
  if (!std::ranges::all_of(operands, [&](Ref x) { return x.shape().has_rank() && x.rank() == rank; }))
    return {};

  for (Ref& x : std::span(operands).first(2)) x = unscaled(match, x, scores->scale);
  for (Ref& x : operands) x = rank == 3 ? ops::unsqueeze(x, {0}) : x;
  const ops::Attention op{static_cast<float>(scores->scale)};
  const Ref mask = mask_of(*scores);
  const Ref result = is_guarded ? attention_or_zeros(op, operands[0], operands[1], operands[2], mask)
                                : emit(op, {operands[0], operands[1], operands[2], mask});
  return {rank == 3 ? ops::squeeze(result, {0}) : result};
}

}  // namespace ulna::passes
