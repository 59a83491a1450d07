#include "backends/cpu/packing/winograd_weights.h"

#include <cstring>

#include "backends/cpu/kernels/dispatch.h"
#include "core/arithmetic.h"
#include "ops/products.h"

namespace ulna::cpu {

WinogradLayout::WinogradLayout(const Kernels& kernels, const WeightView& weights, Size filter_width,
                               bool integers, int form)
    : integers(integers),
      form(form),
      y{weights.taps / filter_width, winograd_forms[form].height},
      x{filter_width, winograd_forms[form].width},
      points(y.points() * x.points()),
      panels(kernels, weights.outputs, weights.groups, word()) {
  const Size piece_words = divide_up(weights.inputs, channels_per_word());
  words = y.pieces() * x.pieces() * piece_words;
  // A product of pairs without a dot product is slow enough to hide the fetching of more.
  const Size most_transformed = Size{2560} << (integers && multiplies(kernels, Word::i16x2_by_i8) ? 11 : 10);
  stores_taps = points * plane_size() > most_transformed;
  // Deep enough for the products, while a chunk's planes take under half the cache.
  const Size cuts = divide_up(points * piece_words * panels.widest() * 4, cache_size() * 36 / 85);
  chunk_words = stores_taps ? round_up<Size>(divide_up(piece_words, cuts), kernels.lanes) : piece_words;
  for (Size piece = 0; piece < y.pieces() * x.pieces(); ++piece) {
    for (Size word = 0; word < piece_words; word += chunk_words)
      chunks.push_back({y.piece(piece / x.pieces()),
                        x.piece(piece % x.pieces()),
                        {word, std::min(word + chunk_words, piece_words)}});
  }
}

PackedWeights pack_winograd_weights(const Packer& packer, const WeightView& weights,
                                    const WinogradLayout& layout) {
  const Kernels& kernels = packer.kernels;
  const auto pack = [&](std::byte* packed) {
    std::vector<float> rows(weights.depth() * layout.panels.widest());
    const bool keeps_taps = layout.size() > layout.taps_offset();
    std::byte* next_taps = packed + layout.taps_offset();
    std::vector<std::byte> own_taps;
    for (Size index = 0; index < layout.panels.size(); ++index) {
      const Panel panel = layout.panels[index];
      const Size width = panel.vectors * kernels.lanes;
      if (panel.columns < width) std::ranges::fill(rows, 0.0F);
      read_columns(kernels, weights, layout.integers ? WeightValues::centred : WeightValues::real,
                   panel.first_column, panel.columns, rows.data(), width);
      for (const WinogradChunk& chunk : layout.chunks) {
        const Size words = chunk.words.size();
        const Size first = chunk.words.first * layout.channels_per_word();
        const Size plane_size = words * width * 4;
        const Size taps_size = layout.tap_planes() * plane_size;
        if (!keeps_taps) own_taps.assign(taps_size, {});
        std::byte* taps = keeps_taps ? std::exchange(next_taps, next_taps + taps_size) : own_taps.data();
        for (Size tap = 0; tap < layout.tap_planes(); ++tap) {
          const Size row = chunk.rows.first + tap / layout.x.padded_taps();
          const Size column = chunk.columns.first + tap % layout.x.padded_taps();
          if (row >= chunk.rows.end || column >= chunk.columns.end) continue;
          const float* source = &rows[((row * layout.x.taps + column) * weights.inputs + first) * width];
          if (layout.integers) {
            pack_words(Word::i16x2, panel_format(kernels, Word::i16x2).run, source,
                       std::min(2 * words, weights.inputs - first), width, taps + tap * plane_size);
          } else {
            std::memcpy(taps + tap * plane_size, source, plane_size);
          }
        }
        if (!layout.stores_taps) layout.transforms(kernels).filter({taps, plane_size, {packed, plane_size}});
        packed += layout.stored_planes() * plane_size;
      }
    }
  };
  return packer.store.get_cached({&weights.tensor, 1},
                                 text("{} winograd {} {} {} {} {}", kernels.isa, layout.chunk_words,
                                      layout.integers, layout.form, layout.x.taps, weights.key()),
                                 layout.size(), pack);
}

bool is_winograd_exact(const WeightSummary& summary, const WinogradLayout& layout) {
  // Each axis multiplies the sums by 1, 2 or 24, and the powers of two in that cost as many bits.
  const auto lost_bits = [](const WinogradAxis& axis) { return axis.outputs - 1; };
  const Size exact_bits = 32 - lost_bits(layout.y) - lost_bits(layout.x);
  return 255 * (std::int64_t{summary.whole().positive_sum} - summary.whole().negative_sum) >> exact_bits == 0;
}

PackedWeights pack_winograd_parameters(const Packer& packer, const Product& product, const Panels& panels) {
  const WeightView& weights = product.weights;
  if (is_f32(product.x)) return pack_float_bias(packer, product.bias, panels);
  const WeightSummary summary(packer, weights);
  const Size padded = panels.padded_columns();
  const std::array sources{weights.tensor, product.bias};
  return packer.store.get(
      sources,
      text("winograd {} {} for {} to {}", weights.key(), panels.key(), product.x.quantization,
           product.result.quantization),
      3 * padded * 4, [&](std::byte* packed) {
        auto* integers = reinterpret_cast<std::int32_t*>(packed);
        const Ints biases = product.bias ? read<std::int64_t>(product.bias) : Ints(weights.outputs);
        const std::vector<float> multipliers =
            ops::product_multipliers(product.x, weights.tensor.type(), product.result, weights.outputs);
        const ByteRange x = byte_range(product.x);
        for (Size column = 0; column < weights.outputs; ++column) {
          const Size place = panels.padded(column);
          integers[place] = static_cast<std::int32_t>(biases[column]);
          integers[padded + place] = (x.low - x.zero_point) * summary[column].positive_sum +
                                     (x.high - x.zero_point) * summary[column].negative_sum;
          reinterpret_cast<float*>(packed)[2 * padded + place] = multipliers[column];
        }
      });
}

}  // namespace ulna::cpu
