// The weights of a convolution by Winograd's algorithm.
#pragma once

#include "backends/cpu/packing/gemm_schemes.h"
#include "backends/cpu/packing/weight_summary.h"
#include "core/arithmetic.h"

namespace ulna::cpu {

/// One axis of a filter. The transforms take three taps, so a longer filter is a sum of pieces, each of two
/// or three.
struct WinogradAxis {
  Size taps;
  /// Those of one tile. It is 1 for an axis of one tap, which is not transformed.
  Size outputs;

  Size pieces() const { return divide_up<Size>(taps, 3); }
  Interval piece(Size index) const { return Interval{0, taps}.piece(index, pieces()); }
  /// The taps of a piece, with the zero that fills a short one.
  Size padded_taps() const { return outputs == 1 ? 1 : 3; }
  Size points() const { return outputs + padded_taps() - 1; }
};

/// Some input channels under one piece of the filter. Their products with a panel are summed in registers.
struct WinogradChunk {
  Interval rows;
  Interval columns;
  Interval words;
};

/// How they are cut up: into panels, each into chunks, each into a plane for every point.
struct WinogradLayout {
  /// `form` is an index into `winograd_forms`.
  WinogradLayout(const Kernels& kernels, const WeightView& weights, Size filter_width, bool integers,
                 int form);

  bool integers;
  int form;
  WinogradAxis y;
  WinogradAxis x;
  Size points;
  Panels panels;
  /// The depth of the products, and that of the deepest chunk. A word is a float or a pair of shorts.
  Size words = 0;
  Size chunk_words;
  std::vector<WinogradChunk> chunks;
  /// Transformed weights are several times as large. Where that would cost much memory, and much time to
  /// fetch, only the taps are stored, and each chunk is transformed as it is needed.
  bool stores_taps;

  Word word() const { return integers ? Word::i16x2 : Word::f32; }
  Size channels_per_word() const { return elements_in(word()); }
  Size tap_planes() const { return y.padded_taps() * x.padded_taps(); }
  Size stored_planes() const { return stores_taps ? tap_planes() : points; }
  Size plane_size() const { return words * panels.padded_columns() * 4; }
  /// Where the taps begin. Floats always keep them, for the tiles that must be computed directly.
  Size taps_offset() const { return stores_taps ? 0 : points * plane_size(); }
  Size size() const { return taps_offset() + (stores_taps || !integers ? tap_planes() * plane_size() : 0); }
  const WinogradKernels& transforms(const Kernels& kernels) const {
    return (integers ? kernels.winograd_bytes : kernels.winograd_floats)[form];
  }
};

PackedWeights pack_winograd_weights(const Packer& packer, const WeightView& weights,
                                    const WinogradLayout& layout);

/// Whether the range of each channel's sums of bytes is small enough for them to be exact.
bool is_winograd_exact(const WeightSummary& summary, const WinogradLayout& layout);
/// The biases and, for bytes, the least sums and the multipliers, each padded as the panels are.
PackedWeights pack_winograd_parameters(const Packer& packer, const Product& product, const Panels& panels);

}  // namespace ulna::cpu
