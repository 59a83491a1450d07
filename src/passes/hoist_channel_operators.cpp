// What follows a product is cheapest as part of it, but a concatenation or a reshape may stand between them.
#include "ops/assemble.h"
#include "ops/conv.h"
#include "ops/matmul.h"
#include "ops/reshape.h"
#include "ops/view.h"
#include "passes/passes.h"
#include "passes/patterns.h"

namespace ulna::passes {
namespace {

/// True for a product that nothing else uses.
bool is_lone_product(const Match& match, Ref value) {
  return (made_by<ops::Conv>(value) != nullptr || made_by<ops::MatMul>(value) != nullptr) &&
         match.is_used_once(value) && value.shape().has_rank() && value.rank() > 0 && value.shape()[-1] > 0;
}

/// The node on offer, for `part`, which holds the channels from `first` on.
Ref apply_to(const Match& match, Ref part, std::int64_t first) {
  if (!match.op.is<ops::Binary>()) return emit(match.op, {part});
  const Ref list = ops::reshape(match.in[1], {-1});
  return emit(match.op,
              {part, list.shape()[0] == 1 ? list : ops::slice(list, 0, first, first + part.shape()[-1])});
}

}  // namespace

Refs hoist_channel_operators(Match& match) {
  const Ref x = match.in[0];
  if (!match.op.is<ops::Binary>() && !match.op.is<ops::Clamp>() && !match.op.is<ops::Unary>()) return {};
  if (made_by<ops::Reshape>(x) == nullptr && made_by<ops::Concat>(x) == nullptr) return {};
  if (match.op.infer(match.in).front() != x.type() || x.dtype() != DType::f32 || !x.shape().has_rank() ||
      x.rank() == 0)
    return {};
  if (match.op.is<ops::Binary>()) {
    const Shape& shape = match.in[1].shape();
    if (!match.in[1].is_constant() ||
        (shape.elements() != 1 && (shape.elements() != shape[-1] || shape[-1] != x.shape()[-1])))
      return {};
  }
  if (const auto* reshape = match.absorb<ops::Reshape>(x)) {
    if (!is_lone_product(match, x.operand(0)) || x.operand(0).shape()[-1] != x.shape()[-1]) return {};
    return {emit(*reshape, {apply_to(match, x.operand(0), 0), x.operand(1)})};
  }
  const auto* concat = match.absorb<ops::Concat>(x);
  if (concat == nullptr || resolve_axis(concat->axis, x.rank()) != x.rank() - 1) return {};
  Refs parts = operands_of(x);
  if (!std::ranges::all_of(parts, [&](Ref part) { return is_lone_product(match, part); })) return {};
  for (std::int64_t first = 0; Ref & part : parts) {
    part = apply_to(match, part, first);
    first += part.shape()[-1];
  }
  return {emit(*concat, parts)};
}

}  // namespace ulna::passes
