// What the kernels for narrow weights share: how they read a block, and how a tile of sums starts and ends.
#pragma once

#include "backends/cpu/kernels/halves.h"

namespace ulna::cpu::ULNA_ISA {

/// A row of a panel, with a number for each column.
using PanelRow = F32[narrow_vectors];

/// The bytes of `narrow_unit` rows of a panel.
constexpr Size unit_size(int bits) { return narrow_unit * bits / 32 * narrow_vectors * vector_size; }

/// Reads scales or zero points, and moves past them.
ULNA_INLINE void take_reals(PanelRow& row, Real type, const char*& address) {
  ULNA_UNROLL
  for (Size v = 0; v < narrow_vectors; ++v) {
    if (type == Real::f32) {
      row[v] = load<F32>(address + v * vector_size);
    } else {
      const auto halves = load<LaneShorts>(address + v * vector_size / 2);
      row[v] = type == Real::f16 ? from_f16(halves) : from_bf16(halves);
    }
  }
  address += type == Real::f32 ? narrow_vectors * vector_size : narrow_vectors * vector_size / 2;
}

/// A decoder reads each weight once, from memory. The hardware stops fetching ahead at the end of each page.
template <Size size>
ULNA_INLINE void fetch_ahead(const char* weights) {
  constexpr Size distance = 2048;
  ULNA_UNROLL
  for (Size offset = 0; offset < size; offset += cache_line) __builtin_prefetch(weights + distance + offset);
}

inline constexpr int tallest_tile = registers >= 32 ? 8 : 4;

/// Cuts rows into tiles of `tallest` rows, and then of half as many and so on. Calls
/// `visit.operator()<mr>(row)`.
template <int tallest>
ULNA_INLINE void for_each_row_tile(Size first, Size end, const auto& visit) {
  for (; first + tallest <= end; first += tallest) visit.template operator()<tallest>(first);
  if constexpr (tallest > 1) for_each_row_tile<tallest / 2>(first, end, visit);
}

template <int mr>
ULNA_INLINE void start_totals(PanelRow (&totals)[mr], const NarrowGemmArgs& args, Size column) {
  ULNA_UNROLL
  for (Size i = 0; i < Size{mr} * narrow_vectors; ++i) {
    totals[i / narrow_vectors][i % narrow_vectors] =
        args.bias != nullptr ? load<F32>(args.bias + column + i % narrow_vectors * lanes) : F32{};
  }
}

template <int mr>
ULNA_INLINE void store_totals(const PanelRow (&totals)[mr], const NarrowGemmArgs& args, Size row,
                              Size column) {
  const auto store_vector = [&](Size v, auto part) __attribute__((always_inline)) {
    const Size offset = (column + v * lanes) * 4;
    ULNA_UNROLL
    for (Size r = 0; r < mr; ++r) {
      F32 value = clamp(totals[r][v], args.range);
      if (args.residual.data != nullptr) {
        value += part.template load<F32>(at(args.residual.data, (row + r) * args.residual.stride + offset));
        value = clamp(value, args.residual_range);
      }
      part.store(at(args.output.data, (row + r) * args.output.stride + offset), value);
    }
  };
  ULNA_UNROLL
  for (Size v = 0; v < narrow_vectors; ++v) {
    const Size left = args.columns - column - v * lanes;
    if (left >= lanes) {
      store_vector(v, Whole{});
    } else if (left > 0) {
      store_vector(v, Part(left * 4));
    }
  }
}

}  // namespace ulna::cpu::ULNA_ISA
