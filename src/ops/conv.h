#pragma once

#include "ops/window.h"

namespace ulna::ops {

// The order of a filter's axes: Output channels, Input channels of one group, and the spatial Taps. Filters
// stay as their file has them, so that packing reads them in place. TFLite's depthwise filter is `ito`.
ULNA_ENUM(FilterLayout, oti, oit, ito, tio, iot)

/// A filter's sizes, and the strides between its elements.
struct Filter {
  Filter(FilterLayout layout, const Shape& shape);

  int output_axis;
  int input_axis;
  int first_tap_axis;
  std::int64_t outputs;
  std::int64_t inputs;
  Shape window;
  /// Meaningful once the shape is static.
  std::int64_t output_stride = 0;
  std::int64_t input_stride = 0;
  std::int64_t tap_stride = 0;
};

/// Convolution over 1 to 3 spatial axes. Operands: x as [batch, spatial..., channels], the filter, and
/// optionally a bias; "ops/products.h" gives their types.
struct Conv {
  static constexpr std::string_view name = "Conv";
  Window window = {};
  FilterLayout layout = FilterLayout::oti;
  std::int64_t groups = 1;
  Bounds bounds = {};
  std::optional<Encoding> result = {};
  /// As a matmul's `may_quantize_a`, for each pixel of x.
  bool may_quantize_x = false;
  ULNA_FIELDS(window, layout, groups, bounds, result, may_quantize_x)

  Types infer(Inputs in) const;
  void reference(Tensors in, Tensors out) const;
};

}  // namespace ulna::ops
