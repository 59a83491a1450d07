// Products of floats and narrow weights. For a few rows the weights are widened in registers. Many rows repay
// widening a panel once, for the ordinary microkernel.
#include "backends/cpu/kernels/narrow_panels.h"

namespace ulna::cpu::ULNA_ISA {
namespace {

/// Walks over the blocks of consecutive panels.
template <Narrow narrow>
class BlockReader {
 public:
  static constexpr int bits = narrow_bits[static_cast<int>(narrow)];
  static constexpr bool has_scales = bits < 16;

  ULNA_INLINE explicit BlockReader(const NarrowPanels& weights)
      : weights_(weights), next_(at(weights.data, 0)) {
    ULNA_UNROLL
    for (int v = 0; v < narrow_vectors; ++v) {
      scales[v] = splat(1.0F);
      zero_points_[v] = splat(static_cast<float>(1 << (bits - 1)));
    }
  }

  /// Calls `visit(first, k, row)` for each row `first + k` of the next block. The rows have yet to be scaled.
  ULNA_INLINE void read_block(const auto& visit) {
    if constexpr (has_scales) {
      take_reals(scales, weights_.parameters, next_);
      if (weights_.has_zero_points) take_reals(zero_points_, weights_.parameters, next_);
    }
    for (Size first = 0; first < weights_.block_depth; first += narrow_unit, next_ += unit_size(bits)) {
      fetch_ahead<unit_size(bits)>(next_);
      ULNA_UNROLL
      for (int k = 0; k < narrow_unit; ++k) {
        PanelRow row;
        ULNA_UNROLL
        for (int v = 0; v < narrow_vectors; ++v) row[v] = weight(k, v);
        visit(first, k, row);
      }
    }
  }

  PanelRow scales;

 private:
  ULNA_INLINE F32 weight(Size k, Size v) const {
    if constexpr (has_scales) {
      const auto words = load<U32>(next_ + (k * bits / 32 * narrow_vectors + v) * vector_size);
      const auto shift = static_cast<int>(k * bits % 32);
      if (shift + bits == 32) return to_float(as<I32>(words >> shift)) - zero_points_[v];
      // A code that is left where it lies is scaled back, exactly, by the instruction that centres it.
      const F32 in_place = to_float(as<I32>(words & ((1U << bits) - 1) << shift));
      return fma(in_place, splat(1.0F / static_cast<float>(1U << shift)), -zero_points_[v]);
    } else {
      const auto halves = load<LaneShorts>(next_ + (k * narrow_vectors + v) * vector_size / 2);
      return narrow == Narrow::f16 ? from_f16(halves) : from_bf16(halves);
    }
  }

  NarrowPanels weights_;
  const char* next_;
  PanelRow zero_points_;
};

/// Scales the sums into the totals, and clears them.
template <int mr, int chains>
ULNA_INLINE void move_sums(PanelRow* totals, PanelRow (&sums)[mr][chains], const PanelRow& scales) {
  // The sums of a tall tile need the registers.
  if constexpr (mr > 2) hide(totals);
  ULNA_UNROLL
  for (int i = 0; i < mr * narrow_vectors; ++i) {
    const int r = i / narrow_vectors;
    const int v = i % narrow_vectors;
    totals[r][v] =
        fma(chains == 1 ? sums[r][0][v] : sums[r][0][v] + sums[r][chains - 1][v], scales[v], totals[r][v]);
    ULNA_UNROLL
    for (PanelRow& chain : sums[r]) chain[v] = F32{};
  }
}

template <Narrow narrow, int mr>
[[gnu::noinline, gnu::flatten]] void multiply_tile(const NarrowGemmArgs& args, Size first_row) {
  // A short tile sums alternate rows of the weights apart, to hide the latency of its sums.
  constexpr int chains = mr < 4 ? 2 : 1;
  const Size stride = args.input.stride;
  BlockReader<narrow> reader(args.weights);
  for (Size column = 0; column < args.columns; column += Size{narrow_vectors} * lanes) {
    PanelRow totals[mr];
    start_totals(totals, args, column);
    PanelRow sums[mr][chains] = {};
    const char* input = at(args.input.data, first_row * args.input.stride);
    for (Size block = 0; block < args.weights.blocks; ++block, input += args.weights.block_depth * 4) {
      reader.read_block([&](Size first, int k, const PanelRow& weights) {
        const char* row = input + (first + k) * 4;
        ULNA_UNROLL
        for (int r = 0; r < mr; ++r, row += stride) {
          if constexpr (mr > 4) hide(row);
          const F32 x = splat(load<float>(row));
          ULNA_UNROLL
          for (int v = 0; v < narrow_vectors; ++v)
            sums[r][k % chains][v] = add_product(sums[r][k % chains][v], x, weights[v]);
        }
      });
      if constexpr (BlockReader<narrow>::has_scales) move_sums(totals, sums, reader.scales);
    }
    if constexpr (!BlockReader<narrow>::has_scales) move_sums(totals, sums, reader.scales);
    store_totals(totals, args, first_row, column);
  }
}

template <Narrow narrow>
void multiply(const NarrowGemmArgs& args) {
  for_each_row_tile<tallest_tile>(0, args.rows,
                                  [&]<int mr>(Size row) { multiply_tile<narrow, mr>(args, row); });
}

template <Narrow narrow>
[[gnu::flatten]] void widen_panel(const WidenPanelArgs& args) {
  BlockReader<narrow> reader(args.weights);
  float* output = args.output;
  for (Size block = 0, blocks = args.weights.blocks; block < blocks; ++block) {
    reader.read_block([&](Size, int, const PanelRow& weights) {
      ULNA_UNROLL
      for (int v = 0; v < narrow_vectors; ++v, output += lanes) store(output, weights[v] * reader.scales[v]);
    });
  }
}

template <Narrow narrow>
void install_format(Kernels& kernels, const char* product, const char* widening) {
  install<multiply<narrow>>(kernels.narrow_by_floats[static_cast<int>(narrow)], product);
  install<widen_panel<narrow>>(kernels.widen_panel[static_cast<int>(narrow)], widening);
}

}  // namespace

void install_narrow_floats(Kernels& kernels) {
  install_format<Narrow::codes2>(kernels, "gemm f32 by u2", "widen u2");
  install_format<Narrow::codes4>(kernels, "gemm f32 by u4", "widen u4");
  install_format<Narrow::codes8>(kernels, "gemm f32 by u8", "widen u8");
  install_format<Narrow::f16>(kernels, "gemm f32 by f16", "widen f16");
  install_format<Narrow::bf16>(kernels, "gemm f32 by bf16", "widen bf16");
}

}  // namespace ulna::cpu::ULNA_ISA
