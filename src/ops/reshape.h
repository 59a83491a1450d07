// Operators that read or change a shape, and leave the elements in their order.
#pragma once

#include "ops/common.h"

namespace ulna::ops {

/// Operands: x, and the new shape, in which one -1 stands for what remains.
struct Reshape {
  static constexpr std::string_view name = "Reshape";
  static constexpr OperandSet deciding = {1};
  /// ONNX's rule: a 0 in the new shape keeps the dimension at that position.
  bool zero_keeps = false;
  ULNA_FIELDS(zero_keeps)

  Types infer(Inputs in) const;
  void reference(Tensors in, Tensors out) const;
};

/// Removes dimensions of 1. Operands: x and, unless all of them go, the axes.
struct Squeeze {
  static constexpr std::string_view name = "Squeeze";
  static constexpr OperandSet deciding = {1};

  Types infer(Inputs in) const;
  Refs expand(Inputs in) const;
};

/// Inserts dimensions of 1. Operands: x, and their axes in the result.
struct Unsqueeze {
  static constexpr std::string_view name = "Unsqueeze";
  static constexpr OperandSet deciding = {1};

  Types infer(Inputs in) const;
  Refs expand(Inputs in) const;
};

/// The dimensions from `first` up to `last`, which count and clip as a Python slice's do, as i64. Operands:
/// x.
///
/// Elsewhere this is called Shape.
struct ShapeOf {
  static constexpr std::string_view name = "ShapeOf";
  std::int64_t first = 0;
  std::int64_t last = Shape::max_rank;
  ULNA_FIELDS(first, last)

  Types infer(Inputs in) const;
  bool can_expand(Inputs in) const;
  Refs expand(Inputs in) const;
};

/// Shares the bytes of a constant.
Ref reshape(Ref x, const Ints& dims);
inline Ref reshape_to(Ref x, const Shape& shape) { return reshape(x, Ints(shape.begin(), shape.end())); }
Ref squeeze(Ref x, const Ints& axes);
Ref unsqueeze(Ref x, const Ints& axes);
/// A constant if those dimensions are known.
Ref shape_of(Ref x, std::int64_t first = 0, std::int64_t last = Shape::max_rank);
/// One dimension of x, as an i64 list of one.
Ref dimension(Ref x, std::int64_t axis);
/// A list, laid along one of `rank` axes.
Ref lay_along(Ref list, std::int64_t axis, int rank);

/// What is known of the dimensions in a list that is not yet constant. An entry below 1 counts as open.
Shape partly_known_shape(Ref list);

/// A flag for each of `rank` axes, set for those in `axes`.
std::array<bool, Shape::max_rank> axis_flags(const Ints& axes, int rank);

}  // namespace ulna::ops
