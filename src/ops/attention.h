#pragma once

#include "ops/common.h"

namespace ulna::ops {

/// softmax(scale * q k' + mask) v, in floats of one type. Operands: q as [batch, heads, queries, size], k as
/// [batch, heads, keys, size], v as [batch, heads, keys, value size], and optionally a mask that broadcasts
/// to [batch, heads, queries, keys]. Gives [batch, heads, queries, value size].
///
/// With a mask there may be a fifth operand, `keep`, of booleans that broadcast likewise. Where it is false
/// the mask replaces the score, as masked_fill does, so that not even a NaN in that key is seen.
///
/// Operands that broadcast in other ways, as those of the two products may, make the node expand, and so does
/// a mask that is the same for every key. A backend therefore meets only the shapes above.
///
/// Elsewhere this is called scaled dot-product attention, or SDPA.
struct Attention {
  static constexpr std::string_view name = "Attention";
  /// The name under which plug-ins are offered a node that has `keep` or `nan_weight`. One that was written
  /// for plain attention would overlook them.
  static constexpr std::string_view masked_name = "MaskedAttention";
  float scale = 1;
  /// What takes the place of the softmax's results where they are NaN, as they are for a query that sees no
  /// key.
  std::optional<float> nan_weight = {};
  ULNA_FIELDS(scale, nan_weight)

  Types infer(Inputs in) const;
  void reference(Tensors in, Tensors out) const;
  bool can_expand(Inputs in) const;
  Refs expand(Inputs in) const;
  /// The softmax of masked scores, with `nan_weight` in place of NaN.
  Ref weights_of(Ref scores) const;
};

/// For each query, whether `mask` lets it see any key. Absent if all of them surely do.
Ref sees_a_key(Ref mask);
/// As `op`, except that a query whose every key is masked by minus infinity gives zeros, not NaN.
Ref attention_or_zeros(const Attention& op, Ref q, Ref k, Ref v, Ref mask);

}  // namespace ulna::ops
