// What the converters of attention share.
#pragma once

#include <cmath>

#include "formats/onnx/formulas.h"

namespace ulna::onnx {

/// From [batch, length, heads * size] to [batch, length, heads, size].
inline Ref with_heads(Ref x, std::int64_t heads) {
  require(heads > 0, "there cannot be {} heads", heads);
  const std::int64_t width = with_rank(x.shape(), 3)[2];
  return reshape_tail(x, 2, {heads, width == any ? -1 : width / heads});
}

inline Ref heads_first(Ref x) { return transpose(x, {0, 2, 1, 3}); }

/// From [batch, length, heads * size] to [batch, heads, length, size], and back.
inline Ref split_heads(Ref x, std::int64_t heads) { return heads_first(with_heads(x, heads)); }
inline Ref join_heads(Ref x) { return reshape_tail(heads_first(x), 2, {-1}); }

/// The node's scale, or else the usual one. If that is not yet known, `q` is scaled instead.
inline float scale_for(Node& node, Ref& q) {
  const float given = node.real("scale", 0);
  if (given != 0) return given;
  if (q.shape()[3] != any) return 1 / std::sqrt(static_cast<float>(q.shape()[3]));
  q = q * unary(UnaryFunction::rsqrt, cast(dimension(q, 3), q.dtype()));
  return 1;
}

}  // namespace ulna::onnx
