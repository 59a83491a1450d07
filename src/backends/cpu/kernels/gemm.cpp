// The GEMM microkernel behind convolution, matmul and attention. A register tile is MR rows by NR columns of
// sums. Here `nr` counts vectors, not elements. Each kind of tile provides:
//
//   format, weight_size      how it wants its panels, and the bytes of one vector of words there
//   largest_mr(nr)
//   Tile<Epilogue, mr, nr>   with start(args, row), finish(args, row), and add<words>(rows, offset, panel)
//                            for a turn of the main loop, `turn_words`, or for what is left, `step_words`
#ifdef ULNA_NEON
#include "backends/cpu/kernels/neon_tiles.h"
#else
#include "backends/cpu/kernels/broadcast_tiles.h"
#endif

namespace ulna::cpu::ULNA_ISA {
namespace {

/// How far the product has come.
struct Cursor {
  const char* input;
  Size until_wrap;
  Size row;
  const char* upcoming;
  /// The bytes to prefetch with each step of the product.
  Size upcoming_step;
};

template <int mr>
ULNA_INLINE void take_rows(const char* (&rows)[mr], const GemmRows& input, Cursor& cursor) {
  const bool may_wrap = cursor.until_wrap <= mr;
  if (!may_wrap) {
    cursor.until_wrap -= mr;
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

template <int mr, Size size>
ULNA_INLINE void prefetch_tile(const void* data, Size stride, Size first_row) {
  const char* row = at(data, first_row * stride);
  ULNA_UNROLL
  for (int r = 0; r < mr; ++r, row += stride) {
    ULNA_UNROLL
    for (Size offset = 0; offset < size; offset += cache_line)
      __builtin_prefetch(row + smaller(offset + cache_line, size) - 1);
  }
}

/// A deep panel of floats is several times L1, and vectors a line wide use it faster than the hardware
/// fetches it from L2. A short tile has no loads to spare.
template <typename Epilogue, int mr>
constexpr bool outruns_l2 = vector_size == cache_line && __is_same(Epilogue, FloatEpilogue) && mr > 2;
constexpr Size panel_lookahead = 16 * cache_line;

template <typename Tiles, typename Epilogue, int mr, int nr>
[[gnu::noinline, gnu::flatten]] void multiply_tiles(const GemmArgs& args, Cursor& cursor, Size count) {
  using Tile = typename Tiles::template Tile<Epilogue, mr, nr>;
  constexpr Size turn = Tile::turn_words;
  constexpr Size step = Tile::step_words;
  constexpr Size panel_row = nr * Tiles::weight_size;
  const GemmRows& input = args.input;
  const Size upcoming_step = smaller(cursor.upcoming_step * turn, cache_line);
  const Size segment_size = input.segment_words * 4;
  const Size turns_size = segment_size & -(turn * 4);
  const Size* const last_segment = input.segment_offsets + input.segments - 1;
  const char* upcoming = cursor.upcoming;
  for (; count > 0; --count, cursor.row += mr) {
    const char* rows[mr];
    take_rows(rows, input, cursor);
    Tile tile;
    tile.start(args, cursor.row);
    // A panel takes a narrow strip of the output and the residual, which the hardware does not see coming.
    if (args.prefetch_output) {
      constexpr Size size = nr * lanes * Epilogue::element;
      prefetch_tile<mr, size>(args.output.data, args.output.stride, cursor.row);
      if (args.residual.data != nullptr)
        prefetch_tile<mr, size>(args.residual.data, args.residual.stride, cursor.row);
    }
    const char* panel = at(args.panel, 0);
    const Size* segment = input.segment_offsets;
    do {
      Size offset = *segment;
      for (const Size end = offset + turns_size; offset != end;
           offset += turn * 4, panel += turn * panel_row) {
        __builtin_prefetch(upcoming, 0, 2);
        upcoming += upcoming_step;
        if constexpr (outruns_l2<Epilogue, mr>)
          prefetch_tile<1, turn * panel_row>(panel + panel_lookahead, 0, 0);
        tile.template add<turn>(rows, offset, panel);
      }
      if (turn == step || turns_size == segment_size) continue;
      for (const Size end = *segment + segment_size; offset != end;
           offset += step * 4, panel += step * panel_row)
        tile.template add<step>(rows, offset, panel);
    } while (segment++ != last_segment);
    tile.finish(args, cursor.row);
  }
  cursor.upcoming = upcoming;
}

template <typename Tiles, typename Epilogue, int nr, int... shorter>
ULNA_INLINE void multiply_rows(const GemmArgs& args, Indices<shorter...>) {
  static constexpr void (*by_mr[])(const GemmArgs&, Cursor&,
                                   Size) = {multiply_tiles<Tiles, Epilogue, shorter + 1, nr>...};
  constexpr Size largest_mr = sizeof...(shorter);
  Cursor cursor{at(args.input.data, 0), args.input.until_wrap, 0, at(args.upcoming, 0), 0};
  if (args.rows <= largest_mr && args.upcoming_size == 0) return by_mr[args.rows - 1](args, cursor, 1);
  // The tiles get nearly equal numbers of rows, since a very short one cannot hide the latency of its sums.
  const Size tiles = (args.rows + largest_mr - 1) / largest_mr;
  const Size mr = args.rows / tiles;
  const Size taller = args.rows % tiles;
  const Size steps = tiles * args.input.segments * args.input.segment_words;
  cursor.upcoming_step = (args.upcoming_size + steps - 1) / steps;
  if (taller > 0) by_mr[mr](args, cursor, taller);
  by_mr[mr - 1](args, cursor, tiles - taller);
}

template <typename Tiles, typename Epilogue, int nr>
void gemm(const GemmArgs& args) {
  multiply_rows<Tiles, Epilogue, nr>(args, indices<Tiles::largest_mr(nr)>());
}

template <typename Tiles, typename Epilogue>
void install_each_nr(Kernel<GemmArgs> (&kernels)[max_panel_vectors], const char* name) {
  [&]<int... i>(Indices<i...>) {
    (install<gemm<Tiles, Epilogue, i + 1>>(kernels[i], name), ...);
  }(indices<Tiles::format.most_vectors>());
}

template <typename Tiles, typename Epilogue, bool to_bytes>
void install_word(Kernels& kernels, Word word, const char* name) {
  kernels.panel_formats[static_cast<int>(word)] = Tiles::format;
  auto& own = kernels.gemm[static_cast<int>(word)];
  install_each_nr<Tiles, Epilogue>(own.to_words, name);
  if constexpr (to_bytes) install_each_nr<Tiles, ByteEpilogue>(own.to_bytes, name);
}

}  // namespace

void install_gemm(Kernels& kernels) {
  install_word<FloatTiles, FloatEpilogue, false>(kernels, Word::f32, "gemm f32");
  install_word<PairTiles, WordEpilogue, !has_quad_dot>(kernels, Word::i16x2, "gemm i16");
  if constexpr (has_quad_dot || dot_saturates)
    install_word<QuadTiles, WordEpilogue, true>(kernels, Word::i8x4, "gemm i8");
  if constexpr (!has_quad_dot)
    install_word<NarrowPairTiles, WordEpilogue, true>(kernels, Word::i16x2_by_i8, "gemm i16 by i8");
#ifdef ULNA_F16_TILES
  install_word<ULNA_F16_TILES, FloatEpilogue, false>(kernels, Word::f16x2, "gemm f16");
#endif
#ifdef ULNA_BF16_TILES
  install_word<ULNA_BF16_TILES, FloatEpilogue, false>(kernels, Word::bf16x2, "gemm bf16");
#endif
}

}  // namespace ulna::cpu::ULNA_ISA
