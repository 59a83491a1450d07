#pragma once

#include "ops/common.h"

namespace ulna::ops {

/// Turns pairs (a, b) of each row's first elements into (a cos - b sin, b cos + a sin), and keeps the rest of
/// the row. Operands, which are floats of one type: x, cosines and sines. Those have a number for each pair,
/// and their other axes broadcast against x's.
///
/// Elsewhere this is called RoPE, or RotaryEmbedding.
struct Rotate {
  static constexpr std::string_view name = "Rotate";
  /// A pair is two neighbours, and not one element from each half.
  bool interleaved = false;
  /// The cosines and sines have a number for each element, so the two of a pair may differ.
  bool by_element = false;
  ULNA_FIELDS(interleaved, by_element)

  std::int64_t pairs(const Shape& cosines) const { return by_element ? cosines[-1] / 2 : cosines[-1]; }

  Types infer(Inputs in) const;
  void reference(Tensors in, Tensors out) const;
  /// It expands if x must be broadcast, so a backend never meets that.
  bool can_expand(Inputs in) const;
  Refs expand(Inputs in) const;
};

}  // namespace ulna::ops
