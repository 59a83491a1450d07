#include "backends/cpu/packing/winograd_weights.h"

#include <cstring>

#include "backends/cpu/kernels/dispatch.h"
#include "core/arithmetic.h"
#include "ops/products.h"

namespace ulna::cpu {

WinogradLayout::WinogradLayout(const Kernels& kernels, const WeightView& weights, bool integers, Size outputs)
    : integers(integers),
      outputs(outputs),
      points((outputs + 2) * (outputs + 2)),
      panels(kernels, weights.outputs, 1, word()),
      words(divide_up(weights.inputs, channels_per_word())),
      chunk_words(words) {
  // A product of pairs without a dot product is slow enough to hide the fetching of more.
  const Size most_transformed = Size{2560} << (integers && multiplies(kernels, Word::i16x2_by_i8) ? 11 : 10);
  stores_taps = points * words * panels.padded_columns() * 4 > most_transformed;
  if (!stores_taps) return;
  // Deep enough for the products, while the 36 planes take under half the cache.
  const Size chunks = divide_up(words * panels.widest() * 4, cache_size() / 85);
  chunk_words = round_up<Size>(divide_up(words, chunks), kernels.lanes);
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
      for (Size word = 0; word < layout.words; word += layout.chunk_words) {
        const Size words = std::min(layout.chunk_words, layout.words - word);
        const Size first = word * layout.channels_per_word();
        const Size plane_size = words * width * 4;
        if (!keeps_taps) own_taps.assign(weights.taps * plane_size, {});
        std::byte* taps =
            keeps_taps ? std::exchange(next_taps, next_taps + weights.taps * plane_size) : own_taps.data();
        for (Size tap = 0; tap < weights.taps; ++tap) {
          const float* source = &rows[(tap * weights.inputs + first) * width];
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
                                 text("{} winograd {} {} {} {}", kernels.isa, layout.chunk_words,
                                      layout.integers, layout.outputs, weights.key()),
                                 layout.size(), pack);
}

bool is_winograd_exact(const WeightSummary& summary, Size outputs) {
  const int exact_bits = outputs == 2 ? 30 : 26;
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
      text("winograd {} for {} to {}", weights.key(), product.x.quantization, product.result.quantization),
      3 * padded * 4, [&](std::byte* packed) {
        auto* integers = reinterpret_cast<std::int32_t*>(packed);
        std::ranges::transform(read<std::int64_t>(product.bias), integers,
                               [](std::int64_t bias) { return static_cast<std::int32_t>(bias); });
        const ByteRange x = byte_range(product.x);
        for (Size column = 0; column < weights.outputs; ++column) {
          integers[padded + column] = (x.low - x.zero_point) * summary[column].positive_sum +
                                      (x.high - x.zero_point) * summary[column].negative_sum;
        }
        std::ranges::copy(
            ops::product_multipliers(product.x, weights.tensor.type(), product.result, weights.outputs),
            reinterpret_cast<float*>(packed) + 2 * padded);
      });
}

}  // namespace ulna::cpu
