#include "ops/assemble.h"
#include "ops/convert.h"
#include "ops/reshape.h"
#include "ops/unary.h"
#include "ops/view.h"
#include "passes/passes.h"

namespace ulna::passes {
namespace {

/// True if the number of elements settles every dimension.
bool is_determined(const Shape& shape) {
  return shape.is_static() ||
         (shape.has_rank() && std::ranges::count(shape, any) == 1 && shape.elements() != 0);
}

bool changes_nothing(const Match& match) {
  const ir::Op& op = match.op;
  const auto keeps_type = [&] { return op.infer(match.in).front() == match.in[0].type(); };
  if (op.is<ops::Cast>() || op.is<ops::Recode>() || op.is<ops::Reinterpret>()) return keeps_type();
  if (op.is<ops::Reshape>())
    return is_determined(match.in[0].shape()) && match.in[1].is_constant() && keeps_type();
  if (op.is<ops::Broadcast>()) return match.in[0].shape().is_static() && keeps_type();
  if (op.is<ops::Concat>()) return match.in.size() == 1;
  if (const auto* clamp = op.as<ops::Clamp>()) return clamp->bounds == ops::Bounds{} && keeps_type();
  if (op.is<ops::Pad>()) {
    const std::optional<Ints> amounts = match.in[1].integers();
    return amounts && std::ranges::count(*amounts, 0) == std::ssize(*amounts);
  }
  return false;
}

}  // namespace

Refs drop_identities(Match& match) {
  if (changes_nothing(match)) return {match.in[0]};
  if (match.op.is<ops::Reshape>()) {
    const Shape shape = match.op.infer(match.in).front().shape;
    // Folding would copy the constant; this shares its bytes.
    if (match.in[0].is_constant() && shape.is_static()) return {ops::reshape_to(match.in[0], shape)};
    if (is_determined(match.in[0].shape()) && is_determined(shape) && match.in[1].is_constant() &&
        match.absorb<ops::Reshape>(match.in[0]) != nullptr) {
      return {ops::reshape_to(match.in[0].operand(0), shape)};
    }
  }
  return {};
}

}  // namespace ulna::passes
