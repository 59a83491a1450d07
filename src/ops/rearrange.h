// Composite operators that repeat or shuffle elements. Each is a view between two reshapes.
#pragma once

#include "ops/common.h"

namespace ulna::ops {

/// Operands: x, and how often it is repeated along each axis.
struct Tile {
  static constexpr std::string_view name = "Tile";
  static constexpr OperandSet deciding = {1};

  Types infer(Inputs in) const;
  Refs expand(Inputs in) const;
};

/// Spreads each pixel's channels over a square of pixels. Operands: x as [batch, height, width, channels].
struct DepthToSpace {
  static constexpr std::string_view name = "DepthToSpace";
  std::int64_t block = 1;
  /// The channels count as [channel, row, column], as in a pixel shuffle, not as [row, column, channel].
  bool channel_major = false;
  ULNA_FIELDS(block, channel_major)

  Types infer(Inputs in) const;
  Refs expand(Inputs in) const;
};

/// Turns each square of pixels into the channels of one. Operands: x as [batch, height, width, channels].
struct SpaceToDepth {
  static constexpr std::string_view name = "SpaceToDepth";
  std::int64_t block = 1;
  ULNA_FIELDS(block)

  Types infer(Inputs in) const;
  Refs expand(Inputs in) const;
};

/// Reverses the first `lengths[b]` elements along `time_axis`, for each index b along `batch_axis`.
Ref reverse_sequences(Ref x, Ref lengths, std::int64_t time_axis, std::int64_t batch_axis);

}  // namespace ulna::ops
