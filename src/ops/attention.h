#pragma once

#include "ops/common.h"

namespace ulna::ops {

/// softmax(scale * q k' + mask) v, in floats of one type. Operands: q as [batch, heads, queries, size], k as
/// [batch, heads, keys, size], v as [batch, heads, keys, value size], and optionally a mask that broadcasts
/// to [batch, heads, queries, keys]. Gives [batch, heads, queries, value size].
///
/// Operands that broadcast in other ways, as those of the two products may, make the node expand, so a
/// backend meets only the shapes above.
struct Attention {
  static constexpr std::string_view name = "Attention";
  float scale = 1;
  ULNA_FIELDS(scale)

  Types infer(Inputs in) const;
  void reference(Tensors in, Tensors out) const;
  bool can_expand(Inputs in) const;
  Refs expand(Inputs in) const;
};

}  // namespace ulna::ops
