#include "ops/resize.h"
#include "ops/view.h"
#include "passes/layouts.h"
#include "passes/passes.h"

namespace ulna::passes {

Refs transpose_before_resize(Match& match) {
  const auto* transpose = match.op.as<ops::Transpose>();
  const Ref image = match.in[0];
  const auto* resize = transpose != nullptr ? match.absorb<ops::Resize>(image) : nullptr;
  if (resize == nullptr || resize->interpolation != ops::Interpolation::linear || resize->antialias ||
      !image.operand(0).shape().has_rank() ||
      inverse(transpose->permutation) != channels_last_order(image.rank()))
    return {};
  // A resize of open sizes at the end of a network is nearly always an enlargement.
  const Shape& source = image.operand(0).shape();
  if (source.is_static() && image.shape().is_static() && image.shape().elements() < 4 * source.elements())
    return {};
  ops::Resize moved = *resize;
  const Ints places = inverse(transpose->permutation);
  if (moved.axes.empty()) moved.axes = places;
  for (std::size_t i = 0; i < resize->axes.size(); ++i)
    moved.axes[i] = places[resolve_axis(resize->axes[i], image.rank())];
  Refs operands = operands_of(image);
  operands[0] = ops::transpose(operands[0], transpose->permutation);
  return {emit(moved, operands)};
}

}  // namespace ulna::passes
