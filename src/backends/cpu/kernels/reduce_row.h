// Reduces a row of floats across the lanes.
#pragma once

#include "backends/cpu/kernels/vector.h"

namespace ulna::cpu::ULNA_ISA {

/// Combines `term(offset, part)` over a row, with `nothing` in the lanes past its end. The result is in every
/// lane.
ULNA_INLINE F32 reduce_row(Size columns, float nothing, const auto& term, const auto& combine) {
  const Size size = columns * 4;
  F32 total = splat(nothing);
  Size offset = 0;
  for (; offset + 4 * Size{vector_size} <= size; offset += 4 * Size{vector_size}) {
    const auto pair = [&](Size first) {
      return combine(term(first, Whole{}), term(first + vector_size, Whole{}));
    };
    total = combine(total, combine(pair(offset), pair(offset + 2 * Size{vector_size})));
  }
  for (; offset + vector_size <= size; offset += vector_size) total = combine(total, term(offset, Whole{}));
  if (offset < size) {
    const I32 in_row = lane_numbers() < static_cast<std::int32_t>((size - offset) / 4);
    total = combine(total, in_row ? term(offset, Part(size - offset)) : splat(nothing));
  }
  return across_lanes(total, combine, indices<lanes>());
}

/// Calls `visit(first, count)` for blocks of at most `lanes` rows, which stay in the L1 cache. A reduction
/// ends in a long chain across the lanes, so a block goes through each pass together, and its rows' chains
/// overlap.
ULNA_INLINE void for_each_row_block(const RowArgs& args, const auto& visit) {
  const Size most = args.columns <= 256 ? lanes : args.columns <= 1024 ? 4 : 1;
  for (Size first = 0; first < args.rows; first += most) visit(first, smaller(most, args.rows - first));
}

ULNA_INLINE auto elements_of(const char* row) {
  return [row](Size offset, auto part) { return part.template load<F32>(row + offset); };
}

}  // namespace ulna::cpu::ULNA_ISA
