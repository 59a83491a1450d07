// Operators that read or write elements at indices that are data. A negative index counts from the end, and
// one that is out of range is an invalid argument.
#pragma once

#include "ops/common.h"

namespace ulna::ops {

/// `index` counted from the front. Throws unless it is within `extent`.
std::int64_t checked_index(std::int64_t index, std::int64_t extent);

/// Replaces an axis of x by the axes of the indices. Operands: x, indices.
struct Gather {
  static constexpr std::string_view name = "Gather";
  std::int64_t axis = 0;
  /// The leading axes that x and the indices share.
  std::int64_t batch_axes = 0;
  ULNA_FIELDS(axis, batch_axes)

  Types infer(Inputs in) const;
  void reference(Tensors in, Tensors out) const;
};

/// Picks one element for each index, whose own position gives the other axes. Operands: x, indices.
struct GatherElements {
  static constexpr std::string_view name = "GatherElements";
  std::int64_t axis = 0;
  ULNA_FIELDS(axis)

  Types infer(Inputs in) const;
  void reference(Tensors in, Tensors out) const;
};

/// The last axis of the indices holds positions along the first axes of x. Operands: x, indices.
struct GatherND {
  static constexpr std::string_view name = "GatherND";
  std::int64_t batch_axes = 0;
  ULNA_FIELDS(batch_axes)

  Types infer(Inputs in) const;
  void reference(Tensors in, Tensors out) const;
};

// How an update meets the element that is there. Updates apply in order.
ULNA_ENUM(Update, replace, add, multiply, minimum, maximum)

/// The inverse of GatherElements, on a copy of x. Operands: x, indices, updates.
struct ScatterElements {
  static constexpr std::string_view name = "ScatterElements";
  std::int64_t axis = 0;
  Update update = Update::replace;
  ULNA_FIELDS(axis, update)

  Types infer(Inputs in) const;
  void reference(Tensors in, Tensors out) const;
};

/// The inverse of GatherND, on a copy of x. Operands: x, indices, updates.
struct ScatterND {
  static constexpr std::string_view name = "ScatterND";
  Update update = Update::replace;
  ULNA_FIELDS(update)

  Types infer(Inputs in) const;
  void reference(Tensors in, Tensors out) const;
};

inline Ref gather(Ref x, Ref indices, std::int64_t axis = 0) { return emit(Gather{axis}, {x, indices}); }

}  // namespace ulna::ops
