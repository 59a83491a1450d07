// Moves between the spatial axes and the batch, with which TensorFlow spells dilated convolutions. Both take
// x as [batch, spatial..., rest...], a block size for each spatial axis, and amounts as [spatial axes, 2].
#pragma once

#include "ops/common.h"

namespace ulna::ops {

/// Pads by the amounts, then gives each position within a block a batch of its own.
struct SpaceToBatch {
  static constexpr std::string_view name = "SpaceToBatch";
  static constexpr OperandSet deciding = {1, 2};

  Types infer(Inputs in) const;
  Refs expand(Inputs in) const;
};

/// The inverse: weaves the batches together, then crops by the amounts.
struct BatchToSpace {
  static constexpr std::string_view name = "BatchToSpace";
  static constexpr OperandSet deciding = {1, 2};

  Types infer(Inputs in) const;
  Refs expand(Inputs in) const;
};

}  // namespace ulna::ops
