// The register-tiled matrix product behind convolution, matmul and attention. A tile is `height` rows by
// `width` vectors of sums; each step broadcasts one word of every row against one row of the panel.
#include "backends/cpu/kernels/gemm_ends.h"

namespace ulna::cpu::ULNA_ISA {
namespace {

constexpr int panel_vectors = registers >= 32 ? 4 : 3;
constexpr Size cache_line = 64;

/// As many rows as the registers left by the operands allow. Past 8, x86 runs out of registers for row
/// pointers.
template <typename Products>
constexpr int tallest_tile(int width) {
  constexpr int operand = sizeof(Products::weight(nullptr)) / vector_size;
  const int rows = (registers - (width + 1) * operand - Products::temporaries) / width;
  return rows < 1 ? 1 : rows < 8 ? rows : 8;
}

/// How far the product has come.
struct Cursor {
  const char* input;
  Size until_wrap;
  Size row;
  const char* upcoming;
  /// For each step of the product.
  Size upcoming_step;
};

template <int height>
ULNA_INLINE void take_rows(const char* (&rows)[height], const GemmRows& input, Cursor& cursor) {
  const bool may_wrap = cursor.until_wrap <= height;
  if (!may_wrap) {
    cursor.until_wrap -= height;
    ULNA_UNROLL
    for (const char*& row : rows) {
      row = cursor.input;
      cursor.input += input.step;
    }
    return;
  }
  ULNA_UNROLL
  for (const char*& row : rows) {
    row = cursor.input;
    cursor.input += input.step;
    if (--cursor.until_wrap == 0) {
      cursor.input += input.wrap_step;
      cursor.until_wrap = input.wrap_every;
    }
  }
}

/// A panel takes a narrow strip of the output and the residual, which the hardware does not see coming.
template <int height, Size size>
ULNA_INLINE void prefetch_tile(const void* data, Size stride, Size first_row) {
  const char* row = at(data, first_row * stride);
  ULNA_UNROLL
  for (int r = 0; r < height; ++r, row += stride) {
    ULNA_UNROLL
    for (Size offset = 0; offset < size; offset += cache_line)
      __builtin_prefetch(row + smaller(offset + cache_line, size) - 1);
  }
}

template <typename Products, int width, int height>
ULNA_INLINE void add_step(typename Products::Sum (&sums)[height * width], const char* const (&rows)[height],
                          Size offset, const char* panel) {
  decltype(Products::weight(panel)) weights[width];
  ULNA_UNROLL
  for (Size v = 0; v < width; ++v) weights[v] = Products::weight(panel + v * Products::weight_size);
  ULNA_UNROLL
  for (Size r = 0; r < height; ++r) {
    const auto x = Products::activation(splat(load<typename Products::Word>(rows[r] + offset)));
    ULNA_UNROLL
    for (Size v = 0; v < width; ++v) sums[r * width + v] = Products::add(sums[r * width + v], x, weights[v]);
  }
}

template <typename Products, typename Ends, int height, int width>
[[gnu::noinline, gnu::flatten]] void multiply_tiles(const GemmArgs& args, Cursor& cursor, Size count) {
  // A turn of the loop takes enough steps that its own instructions, and one prefetch, hardly count.
  constexpr Size steps = height * width >= 20 ? 1 : height <= 2 || height * width > 12 ? 2 : 4;
  constexpr Size panel_row = width * Products::weight_size;
  const GemmRows& input = args.input;
  const Size upcoming_step = smaller(cursor.upcoming_step * steps, cache_line);
  const Size segment_size = input.segment_words * 4;
  const Size turns_size = segment_size & -(steps * 4);
  const Size* const last_segment = input.segment_offsets + input.segments - 1;
  const char* upcoming = cursor.upcoming;
  for (; count > 0; --count, cursor.row += height) {
    const char* rows[height];
    take_rows(rows, input, cursor);
    typename Products::Sum sums[height * width];
    Ends::template start<width>(sums, args, cursor.row);
    if (args.prefetch_output) {
      constexpr Size size = width * lanes * Ends::element;
      prefetch_tile<height, size>(args.output.data, args.output.stride, cursor.row);
      if (args.residual.data != nullptr)
        prefetch_tile<height, size>(args.residual.data, args.residual.stride, cursor.row);
    }
    const char* panel = at(args.panel, 0);
    const Size* segment = input.segment_offsets;
    do {
      Size offset = *segment;
      for (const Size end = offset + turns_size; offset != end;
           offset += steps * 4, panel += steps * panel_row) {
        __builtin_prefetch(upcoming, 0, 2);
        upcoming += upcoming_step;
        ULNA_UNROLL
        for (Size i = 0; i < steps; ++i)
          add_step<Products, width>(sums, rows, offset + i * 4, panel + i * panel_row);
      }
      if (steps == 1 || turns_size == segment_size) continue;
      for (const Size end = *segment + segment_size; offset != end; offset += 4, panel += panel_row)
        add_step<Products, width>(sums, rows, offset, panel);
    } while (segment++ != last_segment);
    Ends::template finish<width>(sums, args, cursor.row);
  }
  cursor.upcoming = upcoming;
}

template <typename Products, typename Ends, int width, int... shorter>
ULNA_INLINE void multiply_rows(const GemmArgs& args, Indices<shorter...>) {
  static constexpr void (*by_height[])(const GemmArgs&, Cursor&,
                                       Size) = {multiply_tiles<Products, Ends, shorter + 1, width>...};
  constexpr Size tallest = sizeof...(shorter);
  Cursor cursor{at(args.input.data, 0), args.input.until_wrap, 0, at(args.upcoming, 0), 0};
  if (args.rows <= tallest && args.upcoming_size == 0) return by_height[args.rows - 1](args, cursor, 1);
  // Tiles of nearly equal height, since a very short one cannot hide the latency of its sums.
  const Size tiles = (args.rows + tallest - 1) / tallest;
  const Size height = args.rows / tiles;
  const Size taller = args.rows % tiles;
  const Size steps = tiles * args.input.segments * args.input.segment_words;
  cursor.upcoming_step = (args.upcoming_size + steps - 1) / steps;
  if (taller > 0) by_height[height](args, cursor, taller);
  by_height[height - 1](args, cursor, tiles - taller);
}

template <typename Products, typename Ends, int width>
void gemm(const GemmArgs& args) {
  multiply_rows<Products, Ends, width>(args, indices<tallest_tile<Products>(width)>());
}

template <typename Products, typename Ends>
void install_widths(Kernel<GemmArgs> (&kernels)[max_panel_vectors], const char* name) {
  [&]<int... i>(Indices<i...>) {
    (install<gemm<Products, Ends, i + 1>>(kernels[i], name), ...);
  }(indices<panel_vectors>());
}

template <bool with_pairs>
void install_integers(Kernels& kernels) {
  auto& [quad, pair, narrow_pair] = kernels.gemm_integers;
  install_widths<QuadProducts, ByteEnds>(quad.to_bytes, "gemm i8");
  install_widths<QuadProducts, WordEnds>(quad.to_words, "gemm i8");
  install_widths<PairProducts, WordEnds>(pair.to_words, "gemm i16");
  if constexpr (with_pairs) {
    install_widths<PairProducts, ByteEnds>(pair.to_bytes, "gemm i16");
    install_widths<NarrowPairProducts, ByteEnds>(narrow_pair.to_bytes, "gemm i16 by i8");
    install_widths<NarrowPairProducts, WordEnds>(narrow_pair.to_words, "gemm i16 by i8");
  }
}

}  // namespace

void install_gemm(Kernels& kernels) {
  kernels.panel_vectors = panel_vectors;
  install_widths<FloatProducts, FloatEnds>(kernels.gemm_floats, "gemm f32");
  install_integers<dot_saturates>(kernels);
}

}  // namespace ulna::cpu::ULNA_ISA
