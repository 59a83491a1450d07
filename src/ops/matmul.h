#pragma once

#include "ops/common.h"

namespace ulna::ops {

/// Multiplies the matrices in the last two axes, and broadcasts the axes before them. Operands: a as
/// [..., rows, depth], b as [..., depth, columns], and optionally a bias for each column; "ops/products.h"
/// gives their types. Plain integers of one type are multiplied too.
struct MatMul {
  static constexpr std::string_view name = "MatMul";
  /// b is [..., columns, depth], as a fully connected layer's weights are.
  bool transpose_b = false;
  Bounds bounds = {};
  std::optional<Encoding> result = {};
  /// With a float a and a quantized b: the model was made for an engine that rounds each row of a to 8 bits,
  /// so a backend may do that too.
  bool may_quantize_a = false;
  ULNA_FIELDS(transpose_b, bounds, result, may_quantize_a)

  Types infer(Inputs in) const;
  void reference(Tensors in, Tensors out) const;
};

/// NumPy's matmul, which also takes vectors.
Ref matmul(Ref a, Ref b, const MatMul& op = {});

}  // namespace ulna::ops
