// How a filter or a pool slides over the spatial axes of a channels-last tensor.
#pragma once

#include "ops/common.h"

namespace ulna::ops {

// The `same` modes pad so that size / stride outputs remain, with an odd element after or before the rest.
ULNA_ENUM(Padding, given, same_upper, same_lower)

/// A window along one axis, with its padding worked out.
struct Slide {
  std::int64_t input = 1;
  std::int64_t output = 1;
  std::int64_t size = 1;
  std::int64_t stride = 1;
  std::int64_t dilation = 1;
  std::int64_t before = 0;
  std::int64_t after = 0;

  /// The inputs from the first tap to the last.
  std::int64_t reach() const { return (size - 1) * dilation + 1; }
  /// Where `tap` of the window for output `index` falls; outside the input if on padding.
  std::int64_t source(std::int64_t index, std::int64_t tap) const {
    return index * stride + tap * dilation - before;
  }
};

/// Depth, height and width. A tensor with fewer spatial axes has 1 for the first of them.
using Slides = std::array<Slide, 3>;

/// Each list has one entry for each spatial axis, or is empty for the default of 1, 1, 0 and 0.
struct Window {
  Ints strides = {};
  Ints dilations = {};
  Ints before = {};
  Ints after = {};
  Padding padding = Padding::given;
  /// Keeps a last window that overhangs the padding, unless it starts past the input.
  bool round_up = false;
  ULNA_FIELDS(strides, dilations, before, after, padding, round_up)

  /// `input` is [batch, spatial..., channels] and `sizes` the window's extent along each spatial axis.
  Slides slides(const Shape& input, const Shape& sizes) const;
  Shape output_shape(const Shape& input, const Shape& sizes, std::int64_t channels) const;
};

/// A tap of a window that falls on the input.
struct Tap {
  /// Counts through the whole window in row-major order.
  std::int64_t index;
  /// Counts through the input's pixels, over all the batch.
  std::int64_t pixel;
};

/// Calls `visit(pixel, position, taps)` for each pixel of the output, with its depth, height and width.
void for_each_window(std::int64_t batch, const Slides& slides,
                     FunctionRef<void(std::int64_t, const PerAxis&, std::span<const Tap>)> visit);

}  // namespace ulna::ops
