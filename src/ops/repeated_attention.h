#pragma once

#include "ops/decoder_attention.h"

namespace ulna::ops {

/// Attention whose keys and values an exporter has given an axis, broadcast along it and merged it into the
/// heads. That repeats each head if the shapes are the usual ones, which cannot be told while they are open.
/// Once they are known this becomes a DecoderAttention that repeats nothing, or otherwise the plain
/// Attention.
///
/// Operands: those of `fused`, whose keys and values are not yet repeated; then for the keys, and again for
/// the values, the tensor after each of the three steps.
struct RepeatedAttention {
  static constexpr std::string_view name = "RepeatedAttention";
  static constexpr std::size_t steps = 3;
  DecoderAttention fused;
  ULNA_FIELDS(fused)

  Types infer(Inputs in) const;
  Refs expand(Inputs in) const;
};

}  // namespace ulna::ops
