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

/// For each query, whether `mask` lets it see any key. Absent if all of them surely do.
Ref sees_a_key(Ref mask);
/// As `op`, except that a query whose every key is masked by minus infinity gives zeros, not NaN.
Ref attention_or_zeros(const Attention& op, Ref q, Ref k, Ref v, Ref mask);

}  // namespace ulna::ops
