// Products of codes and activations that are rounded to bytes block by block. The lanes are columns, so a
// block needs no sum across them.
//
// The rounded rows lie tile by tile, and within a tile block by block. A block has a word for each row to
// start its sums from, then each row's scale, then the real sum of each row's bytes, and then the bytes.
#include "backends/cpu/kernels/code_dots.h"

namespace ulna::cpu::ULNA_ISA {
namespace {

using UnitBytes = std::int8_t __attribute__((vector_size(narrow_unit)));

template <int bits, int... i>
ULNA_INLINE UnitBytes in_order_of_codes(UnitBytes bytes, Indices<i...>) {
  return __builtin_shufflevector(bytes, bytes, row_in_unit(bits, i / 4, i % 4)...);
}

struct RoundedBlock {
  float scale;
  std::int32_t sum;
};

/// Rounds `depth` floats, and gives their bytes to `take(unit, bytes)`. A block that is not finite gets the
/// scale NaN, so that the fault reaches the result.
ULNA_INLINE RoundedBlock round_block(const float* input, Size depth, const auto& take) {
  constexpr int unit_vectors = narrow_unit / lanes;
  // The bits of a float's magnitude are in the same order as its values, with NaN after infinity.
  const auto greater = [](I32 a, I32 b) { return a > b ? a : b; };
  I32 largest{};
  for (Size k = 0; k < depth; k += lanes) largest = greater(largest, load<I32>(input + k) & 0x7fffffff);
  const auto size = as<F32>(across_lanes(largest, greater, indices<lanes>()));
  const F32 inverse = ((size > 0x1p-100F) & (size < infinity)) ? 127.0F / size : F32{};
  I32 sums{};
  for (Size unit = 0; unit * narrow_unit < depth; ++unit) {
    I32 steps[4] = {};
    ULNA_UNROLL
    for (int v = 0; v < unit_vectors; ++v)
      sums = wrapping_add(
          sums, steps[v] = round_to_int(load<F32>(input + unit * narrow_unit + Size{v} * lanes) * inverse));
    constexpr int offset = signed_bytes ? 0 : 128;
    const Bytes bytes = narrow(steps, offset) ^ splat_byte(offset);
    take(unit, load<UnitBytes>(&bytes));
  }
  if (!(size[0] < infinity)) return {__builtin_nanf(""), 0};
  return {size[0] * (1.0F / 127), across_lanes(sums, wrapping_add, indices<lanes>())[0]};
}

template <int bits, int mr>
[[gnu::noinline, gnu::flatten]] void round_tile(const RoundBlocksArgs& shared, Size first_row) {
  using Tile = Dots<bits, mr>;
  const RoundBlocksArgs args = shared;
  const Size depth = args.weights.block_depth;
  const int zero_point = (args.weights.has_zero_points ? 0 : 1 << (bits - 1)) - Tile::code_offset;
  char* output = at(args.output, first_row * args.weights.blocks * (rounded_block_header + depth));
  for (Size first = 0; first < args.depth; first += depth, output += mr * (rounded_block_header + depth)) {
    for (Size r = 0; r < mr; ++r) {
      const auto* input =
          reinterpret_cast<const float*>(at(args.input.data, (first_row + r) * args.input.stride)) + first;
      float padded[deepest_narrow_block];
      if (args.depth - first < depth) {
        __builtin_memset(padded, 0, sizeof padded);
        input = static_cast<float*>(__builtin_memcpy(padded, input, (args.depth - first) * 4));
      }
      const RoundedBlock block = round_block(input, depth, [&](Size unit, UnitBytes bytes) {
        bytes = in_order_of_codes<bits>(bytes, indices<narrow_unit>());
        char* target = output + mr * (rounded_block_header + unit * narrow_unit);
        __builtin_memcpy(target + Tile::offset_of(r, 0), &bytes, 8);
        __builtin_memcpy(target + Tile::offset_of(r, 2), at(&bytes, 8), 8);
      });
      store(output + r * 4, Tile::first_word(-zero_point * block.sum));
      store(output + (mr + r) * 4, block.scale);
      store(output + (Size{2} * mr + r) * 4, static_cast<float>(block.sum) * block.scale);
    }
  }
}

template <int bits>
void round_blocks(const RoundBlocksArgs& args) {
  for_each_row_tile<tallest_tile>(0, args.rows, [&]<int mr>(Size row) { round_tile<bits, mr>(args, row); });
}

template <int bits, int mr>
[[gnu::noinline, gnu::flatten]] void multiply_tile(const NarrowGemmArgs& args, Size first_row) {
  const NarrowPanels weights = args.weights;
  const Size row_size = weights.blocks * (rounded_block_header + weights.block_depth);
  const Size parameters_size = weights.block_size - weights.block_depth / narrow_unit * unit_size(bits);
  const char* const tile = at(args.input.data, first_row * row_size);
  const char* codes = at(weights.data, 0);
  for (Size column = 0; column < args.columns; column += Size{narrow_vectors} * lanes) {
    PanelRow storage[mr];
    start_totals(storage, args, column);
    for (const char* bytes = tile; bytes != tile + mr * row_size;) {
      const char* header = bytes;
      const char* parameters = codes;
      const char* const end = codes + weights.block_size;
      Dots<bits, mr> dots;
      dots.start(header);
      fetch_ahead<cache_line>(codes);
      bytes += mr * rounded_block_header;
      codes += parameters_size;
      do {
        fetch_ahead<unit_size(bits)>(codes);
        dots.add(bytes, codes);
        bytes += mr * narrow_unit;
      } while ((codes += unit_size(bits)) != end);

      // The sums of a tall tile need the registers, and the totals are touched only once in a block.
      PanelRow* totals = storage;
      if constexpr (mr > 2) hide(totals);
      PanelRow scales;
      take_reals(scales, weights.parameters, parameters);
      ULNA_UNROLL
      for (int r = 0; r < mr; ++r) {
        const F32 scale = splat(load<float>(header + Size{mr + r} * 4));
        ULNA_UNROLL
        for (int v = 0; v < narrow_vectors; ++v)
          totals[r][v] = fma(to_float(dots.sum(r, v)), scales[v] * scale, totals[r][v]);
      }
      if (!weights.has_zero_points) continue;
      if constexpr (mr > 2) hide(totals);
      PanelRow zero_points;
      take_reals(zero_points, weights.parameters, parameters);
      ULNA_UNROLL
      for (int r = 0; r < mr; ++r) {
        const F32 sum = splat(load<float>(header + Size{2 * mr + r} * 4));
        ULNA_UNROLL
        for (int v = 0; v < narrow_vectors; ++v)
          totals[r][v] = fma(-(zero_points[v] * scales[v]), sum, totals[r][v]);
      }
    }
    store_totals(storage, args, first_row, column);
  }
}

template <int bits>
void multiply(const NarrowGemmArgs& args) {
  for_each_row_tile<tallest_tile>(0, args.rows,
                                  [&]<int mr>(Size row) { multiply_tile<bits, mr>(args, row); });
}

template <Narrow narrow>
void install_format(Kernels& kernels, const char* name) {
  constexpr int index = static_cast<int>(narrow);
  install<round_blocks<narrow_bits[index]>>(kernels.round_blocks[index], "round blocks");
  install<multiply<narrow_bits[index]>>(kernels.codes_by_bytes[index], name);
}

}  // namespace

void install_narrow_bytes(Kernels& kernels) {
  install_format<Narrow::codes2>(kernels, "gemm i8 by u2");
  install_format<Narrow::codes4>(kernels, "gemm i8 by u4");
  install_format<Narrow::codes8>(kernels, "gemm i8 by u8");
}

}  // namespace ulna::cpu::ULNA_ISA
