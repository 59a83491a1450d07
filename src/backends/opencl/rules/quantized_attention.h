#pragma once

#include "backends/opencl/device.h"
#include "ops/matmul.h"

namespace ulna::opencl {

/// A product of quantized queries and keys, a softmax, and a product with the values, rounded as those three
/// are. The operands are [batch, heads, tokens, size].
struct QuantizedAttend {
  static constexpr std::string_view name = "QuantizedAttend";
  ops::Encoding scores;
  float beta = 1;
  ops::Encoding shares;
  ops::Encoding result;
  /// The result is [batch, queries, heads, value size], as the product after it wants it.
  bool queries_first = false;
  ULNA_FIELDS(scores, beta, shares, result, queries_first)

  ir::Types infer(ir::Inputs in) const;
};

/// One such node for a product that ends those three. Nothing for any other, or where that would be slower.
ir::Refs as_quantized_attention(const ir::Node& node, ir::Inputs in, const Device& device);

}  // namespace ulna::opencl
