// Finds x * cos + concat(-back half, front half) * sin, which is how Transformers spells a rotary embedding.
#include "ops/assemble.h"
#include "ops/rotate.h"
#include "ops/view.h"
#include "passes/passes.h"
#include "passes/patterns.h"

namespace ulna::passes {
namespace {

/// The tensor of whose last axis `value` is the front or the back half. It is absent if there is none.
Ref halved(Ref value, int half) {
  const ir::Node* node = value.producer();
  if (node == nullptr || !value.operand(0) || !value.operand(0).shape().has_rank() || value.rank() == 0)
    return {};
  const Ref x = value.operand(0);
  const std::int64_t width = x.shape()[-1];
  if (width <= 0 || 2 * value.shape()[-1] != width) return {};
  const auto is_last_axis = [&](std::int64_t axis) { return resolve_axis(axis, x.rank()) == x.rank() - 1; };
  if (const auto* split = node->op.as<ops::Split>())
    return split->pieces == 2 && is_last_axis(split->axis) && node->outputs[half] == value.id() ? x : Ref();
  if (!node->op.is<ops::Slice>()) return {};
  const std::optional<Ints> starts = value.operand(1).integers();
  const std::optional<Ints> steps = value.operand(4) ? value.operand(4).integers() : Ints{1};
  // With one axis and the halved width, that axis is the last.
  if (!starts || starts->size() != 1 || steps != Ints{1}) return {};
  const std::int64_t start = starts->front() < 0 ? starts->front() + width : starts->front();
  return start == half * width / 2 ? x : Ref();
}

/// The x that `value` is concat(-back half, front half) of.
Ref turned_by_half(Match& match, Ref value) {
  const auto* concat = match.absorb<ops::Concat>(value);
  if (concat == nullptr || operands_of(value).size() != 2 || !value.shape().has_rank() ||
      resolve_axis(concat->axis, value.rank()) != value.rank() - 1 ||
      !is(value.operand(0), ops::UnaryFunction::negate))
    return {};
  const Ref x = halved(value.operand(1), 0);
  return x && x == halved(value.operand(0).operand(0), 1) ? x : Ref();
}

/// The other factor of `product`, if one is x.
Ref times(Ref product, Ref x) {
  return product.operand(0) == x ? product.operand(1) : product.operand(1) == x ? product.operand(0) : Ref();
}

}  // namespace

Refs recognise_rotation(Match& match) {
  const ops::Binary* sum = float_arithmetic(match);
  if (sum == nullptr || sum->function != ops::BinaryFunction::add) return {};
  for (const Ref term : match.in) {
    if (!is(term, ops::BinaryFunction::multiply) || match.absorb<ops::Binary>(term) == nullptr) return {};
  }
  for (const std::size_t term : {0, 1}) {
    for (const Ref factor : operands_of(match.in[term])) {
      const Ref x = turned_by_half(match, factor);
      if (!x) continue;
      const Refs operands{x, times(match.in[1 - term], x), times(match.in[term], factor)};
      const auto spans_a_row = [&](Ref table) {
        return table && table.shape().has_rank() && table.rank() > 0 && table.shape()[-1] == x.shape()[-1];
      };
      if (std::ranges::all_of(operands, spans_a_row))
        return {emit(ops::Rotate{.by_element = true}, operands)};
    }
  }
  return {};
}

}  // namespace ulna::passes
