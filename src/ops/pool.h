#pragma once

#include "ops/window.h"

namespace ulna::ops {

ULNA_ENUM(PoolFunction, max, average, sum)

/// Pools each channel over 1 to 3 spatial axes. Padding never supplies a value, and a window that lies wholly
/// in it gives 0. Operands: x as [batch, spatial..., channels].
struct Pool {
  static constexpr std::string_view name = "Pool";
  PoolFunction function;
  Ints size;
  Window window = {};
  /// An average divides by the taps on the input and its padding, not by those on the input alone.
  bool count_padding = false;
  Bounds bounds = {};
  std::optional<Encoding> result = {};
  ULNA_FIELDS(function, size, window, count_padding, bounds, result)

  /// What the sum for the output at `position` is divided by, given how many of its taps are on the input.
  std::int64_t divisor(const Slides& slides, const PerAxis& position, std::int64_t taps_on_input) const;

  Types infer(Inputs in) const;
  void reference(Tensors in, Tensors out) const;
};

}  // namespace ulna::ops
