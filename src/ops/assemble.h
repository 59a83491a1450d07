// Operators that build a tensor from pieces, or take one apart.
#pragma once

#include "ops/common.h"

namespace ulna::ops {

/// Operands: one tensor or more, of one element type and quantization.
struct Concat {
  static constexpr std::string_view name = "Concat";
  std::int64_t axis = 0;
  ULNA_FIELDS(axis)

  Types infer(Inputs in) const;
  void reference(Tensors in, Tensors out) const;
};

/// Operands: x and optionally the pieces' sizes, of which one may be -1 for the rest. Without sizes the
/// pieces are equal, but for a shorter last one.
struct Split {
  static constexpr std::string_view name = "Split";
  static constexpr OperandSet deciding = {1};
  std::int64_t axis = 0;
  std::int64_t pieces = 1;
  ULNA_FIELDS(axis, pieces)

  Types infer(Inputs in) const;
  bool can_expand(Inputs in) const;
  Refs expand(Inputs in) const;
};

// `reflect` leaves the border element out of the mirror image, and `symmetric` repeats it.
ULNA_ENUM(PadMode, constant, reflect, symmetric, edge, wrap)

/// Operands: x; the amounts, which are all those before and then all those after, and may be negative;
/// optionally the value, by default a real zero; optionally the axes that the amounts are for.
struct Pad {
  static constexpr std::string_view name = "Pad";
  static constexpr OperandSet deciding = {1, 3};
  PadMode mode = PadMode::constant;
  ULNA_FIELDS(mode)

  struct Amounts {
    PerAxis before{};
    PerAxis after{};
  };
  static Amounts amounts(int rank, Tensors in);
  /// The index of x that stands at `index`, which may lie outside it; nothing where the value goes.
  std::optional<std::int64_t> source_index(std::int64_t index, std::int64_t extent) const;
  /// The element with which `x` is padded, given the node's operand for it.
  static Tensor fill_value(const TensorType& x, const Tensor& value);

  Types infer(Inputs in) const;
  void reference(Tensors in, Tensors out) const;
};

inline Ref concat(const Refs& pieces, std::int64_t axis) { return emit(Concat{axis}, pieces); }
/// Joins tensors of one shape along a new axis.
Ref stack(const Refs& pieces, std::int64_t axis);

}  // namespace ulna::ops
