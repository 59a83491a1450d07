#pragma once

#include "ops/decoder_attention.h"

namespace ulna::opencl {

/// Attention of either kind, with a DecoderAttention's operands.
struct Attend {
  static constexpr std::string_view name = "Attend";
  ops::DecoderAttention attention;
  /// The result is [batch, queries, heads, value size], as the product after it wants it.
  bool queries_first = false;
  ULNA_FIELDS(attention, queries_first)

  ir::Types infer(ir::Inputs in) const;
};

/// A work-group needs an item for every four columns of a head, and keeps its queries in local memory.
inline constexpr std::int64_t most_head_size = 512;

}  // namespace ulna::opencl
