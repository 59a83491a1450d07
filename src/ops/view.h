// Operators whose result is a strided view of their operand. One copy loop serves them all.
#pragma once

#include "ops/common.h"

namespace ulna::ops {

/// The result's element at an index is the operand's at `offset + index . strides`. Each operator's
/// `view` is given how its own operand lies, so that views compose.
struct View {
  std::int64_t offset = 0;
  PerAxis strides{};
};

void copy_view(const Tensor& from, const View& view, const Tensor& to);

/// Operands: x.
struct Transpose {
  static constexpr std::string_view name = "Transpose";
  /// Axis i of the result is axis `permutation[i]` of x.
  Ints permutation;
  ULNA_FIELDS(permutation)

  View view(const View& x, const Shape& from, const Shape& to, Tensors in) const;
  Types infer(Inputs in) const;
  void reference(Tensors in, Tensors out) const;
};

/// Python's slicing: negative bounds count from the end, and all are clipped.
/// Operands: x, starts, ends, and optionally axes and steps.
struct Slice {
  static constexpr std::string_view name = "Slice";
  static constexpr OperandSet deciding = {1, 2, 3, 4};
  /// An end that means "all the rest"; its negative does for a negative step.
  static constexpr std::int64_t unbounded = std::numeric_limits<std::int64_t>::max();

  View view(const View& x, const Shape& from, const Shape& to, Tensors in) const;
  Types infer(Inputs in) const;
  void reference(Tensors in, Tensors out) const;
};

/// Stretches x as an elementwise operator would against a tensor of the given shape. Operands: x, shape.
///
/// Elsewhere this is called Expand, or BroadcastTo.
struct Broadcast {
  static constexpr std::string_view name = "Broadcast";
  static constexpr OperandSet deciding = {1};

  View view(const View& x, const Shape& from, const Shape& to, Tensors in) const;
  Types infer(Inputs in) const;
  void reference(Tensors in, Tensors out) const;
};

/// Gives `x` itself for the identity.
Ref transpose(Ref x, const Ints& permutation);
Ref move_axis(Ref x, std::int64_t from, std::int64_t to);
Ref slice(Ref x, std::int64_t axis, std::int64_t start, std::int64_t end, std::int64_t step = 1);
inline Ref broadcast_to(Ref x, Ref shape) { return emit(Broadcast{}, {x, shape}); }

}  // namespace ulna::ops
