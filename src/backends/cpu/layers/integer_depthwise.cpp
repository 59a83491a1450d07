// Depthwise convolution on dot products. The rows under the filter are interleaved into rows of words, two or
// four to a word and with their padding, and the kernel convolves those.
//
// Where the filter's rows do not fill their words, words start at even rows only, and an output that starts
// at an odd row takes a copy of the weights that is shifted by one. Two outputs then share their words.
#include <cstring>

#include "backends/cpu/layers/layer.h"
#include "core/arithmetic.h"
#include "core/memory.h"
#include "ops/products.h"

namespace ulna::cpu {
namespace {

class IntegerDepthwise final : public Layer {
 public:
  IntegerDepthwise(Lowering& lowering, const Fusion& fusion, const Geometry& sizes, const Product& product,
                   const WeightMatrix& matrix)
      : Layer(lowering, fusion, sizes),
        kernels_(lowering.kernels),
        of_shorts_(product.x.dtype == DType::i16),
        zero_point_(product.x.quantization.zero_point()),
        range_(byte_range(product.result, product.bounds)),
        padded_(round_up<Size>(matrix.outputs, kernels_.lanes)),
        width_(sizes.x.before +
               std::max(sizes.x.input, sizes.x.source(sizes.x.output - 1, sizes.x.size - 1) + 1)) {
    const WeightSummary summary(lowering, matrix);
    const bool fits_bytes = summary.whole().least >= -128 && summary.whole().greatest <= 127;
    word_ = !of_shorts_ && !kernels_.dot_saturates && fits_bytes ? Word::quad : Word::pair;
    word_rows_ = divide_up<Size>(geometry.y.size, elements_in(word_));
    shares_words_ = geometry.y.dilation == 1 && geometry.y.size % elements_in(word_) != 0;
    slots_ = shares_words_ ? (word_rows_ - 1) * elements_in(word_) / 2 + 1 : word_rows_;
    shifts_ = shares_words_ && geometry.y.stride % 2 != 0 ? 2 : 1;
    weights_ = lowering.weights.get(
        {&matrix.tensor, 1},
        text("integer depthwise {} {} {} {}", matrix.key(), geometry.x.size, elements_in(word_), shifts_),
        weight_size(), [&](std::byte* packed) { pack_weights(matrix, packed); });
    const std::array sources{matrix.tensor, product.bias};
    parameters_ = lowering.weights.get(
        sources,
        text("integer depthwise {} for {} {} to {}", matrix.key(), product.x.dtype, product.x.quantization,
             product.result.quantization),
        4 * padded_ * 4, [&](std::byte* packed) { pack_parameters(product, matrix, summary, packed); });
  }

  bool reads_rings() const override { return true; }
  std::string kernel_name() const override { return kernel().entry.name; }
  /// Interleaving takes whole rows, so threads share this layer by rows alone.
  Size slices() const override { return 1; }
  Size weight_size() const override { return shifts_ * shift_size(); }
  Size cycles() const override { return (word_rows_ * geometry.x.size + 6) * padded_ / kernels_.lanes / 2; }
  std::size_t scratch_size(Size) const override { return padding_offset() + geometry.input_row_size(); }

 private:
  const Kernel<DepthwiseArgs>& kernel() const {
    return of_shorts_            ? kernels_.depthwise_sums
           : word_ == Word::quad ? kernels_.depthwise_quads
                                 : kernels_.depthwise_pairs;
  }
  const Kernel<InterleaveArgs>& interleave() const {
    return of_shorts_            ? kernels_.interleave_shorts
           : word_ == Word::quad ? kernels_.interleave_quads
                                 : kernels_.interleave_pairs;
  }
  Size filter_size() const { return word_rows_ * geometry.x.size * kernels_.lanes * 4; }

  Size shift_size() const { return word_rows_ * geometry.x.size * padded_ * 4; }

  // The scratch holds the slots for rows of words, a row of sums, the first row in each slot, the kernel's
  // list of rows, and a row of padding.
  Size slot_size() const {
    return round_up<Size>((width_ * geometry.output_channels + kernels_.lanes) * 4, memory_alignment);
  }
  Size sums_offset() const { return slots_ * slot_size(); }
  Size tags_offset() const { return sums_offset() + (of_shorts_ ? geometry.x.output * padded_ * 4 : 0); }
  Size padding_offset() const { return tags_offset() + (slots_ + word_rows_) * 8; }

  void pack_weights(const WeightMatrix& matrix, std::byte* packed) const {
    const Size lanes = kernels_.lanes;
    const Size filter_row = geometry.x.size * lanes;
    for (Size shift = 0; shift < shifts_; ++shift) {
      for (Size first = 0; first < matrix.outputs; first += lanes, packed += filter_size()) {
        std::vector<float> rows((shift + geometry.y.size) * filter_row);
        matrix.read(kernels_, WeightMatrix::Values::centred, first, std::min(lanes, matrix.outputs - first),
                    &rows[shift * filter_row], lanes);
        pack_words(word_, elements_in(word_), rows.data(), shift + geometry.y.size, filter_row, packed);
      }
    }
  }

  /// Multipliers, what the kernel's sums start from, and for shorts the biases as doubles.
  void pack_parameters(const Product& product, const WeightMatrix& matrix, const WeightSummary& summary,
                       std::byte* packed) const {
    std::ranges::copy(
        ops::product_multipliers(product.x, matrix.tensor.type(), product.result, matrix.outputs),
        reinterpret_cast<float*>(packed));
    const Ints biases = product.bias ? read<std::int64_t>(product.bias) : Ints(matrix.outputs);
    for (Size channel = 0; channel < matrix.outputs; ++channel) {
      const std::int64_t start = biases[channel] - zero_point_ * summary[channel].sum();
      if (of_shorts_) {
        reinterpret_cast<double*>(packed)[padded_ + channel] = static_cast<double>(start);
      } else {
        reinterpret_cast<std::int32_t*>(packed)[padded_ + channel] = static_cast<std::int32_t>(start);
      }
    }
  }

  Interval channels_of(Interval) const override { return {0, geometry.output_channels}; }

  /// Fills the sides of each slot, which interleaving leaves alone.
  void pad_slots(std::byte* scratch) const {
    const Size channels = geometry.output_channels;
    const Size after = width_ - geometry.x.before - geometry.x.input;
    const auto zero = static_cast<std::uint32_t>(zero_point_);
    std::array<std::uint32_t, 16> words;
    words.fill(word_ == Word::quad ? (zero & 0xff) * 0x01010101 : (zero & 0xffff) * 0x10001);
    const auto fill = [&](std::byte* place, Size count) {
      for (; count >= std::ssize(words); count -= std::ssize(words), place += sizeof words)
        std::memcpy(place, words.data(), sizeof words);
      std::fill_n(reinterpret_cast<std::uint32_t*>(place), count, words[0]);
    };
    for (Size slot = 0; slot < slots_; ++slot, scratch += slot_size()) {
      fill(scratch, geometry.x.before * channels);
      fill(scratch + (width_ - after) * channels * 4, after * channels);
    }
  }

  /// `first` counts from the top of the padding. Rows that the band does not have meet weights of zero.
  void fill_slot(const Band& band, Interval held, Size first, std::byte* slot) const {
    const Size channels = geometry.output_channels;
    InterleaveArgs args{.count = geometry.x.input * channels,
                        .output = slot + geometry.x.before * channels * 4};
    for (Size i = 0; i < elements_in(word_); ++i) {
      const Size row = first + i * geometry.y.dilation - geometry.y.before;
      args.rows[i] =
          row >= held.first && row < held.end ? input_row(band, row) : band.scratch + padding_offset();
    }
    interleave()(args);
  }

  void compute(const Band& band) const override {
    if (width_ > geometry.x.input) pad_slots(band.scratch);
    if (geometry.y.before > 0 ||
        geometry.y.source(band.rows.end - 1, geometry.y.size - 1) >= geometry.y.input)
      std::memset(band.scratch + padding_offset(), zero_point_, geometry.input_row_size());
    const std::span tags(reinterpret_cast<Size*>(band.scratch + tags_offset()), slots_);
    std::ranges::fill(tags, -1);
    auto** rows = reinterpret_cast<const void**>(band.scratch + tags_offset() + slots_ * 8);
    const Interval held = geometry.input_rows(band.rows);
    const auto* multipliers = reinterpret_cast<const float*>(parameters_.get());
    DepthwiseArgs args{
        .rows = rows,
        .row_count = word_rows_,
        .input_pixel_stride = geometry.output_channels * 4,
        .x = {width_, geometry.x.size, geometry.x.stride, geometry.x.dilation, 0, geometry.x.output},
        .channels = geometry.output_channels,
        .filter_size = filter_size(),
        .bias = multipliers + padded_,
        .multipliers = multipliers,
        .output_pixel_stride = of_shorts_ ? padded_ * 4 : geometry.output_pixel_size(),
        .byte_range = range_};
    for (Size y = band.rows.first; y < band.rows.end; ++y) {
      const Size shift = shares_words_ ? y * geometry.y.stride % 2 : 0;
      for (Size i = 0; i < word_rows_; ++i) {
        const Size first = y * geometry.y.stride - shift + i * elements_in(word_) * geometry.y.dilation;
        const Size slot = !shares_words_ ? i : first / 2 < slots_ ? first / 2 : first / 2 % slots_;
        rows[i] = band.scratch + slot * slot_size();
        if (std::exchange(tags[slot], first) != first)
          fill_slot(band, held, first, band.scratch + slot * slot_size());
      }
      std::byte* output = band.output + (y - band.rows.first) * geometry.output_row_size();
      args.weights = weights_.get() + shift * shift_size();
      args.output = of_shorts_ ? band.scratch + sums_offset() : output;
      kernel()(args);
      if (!of_shorts_) continue;
      kernels_.requantize_wide_sums({.sums = {args.output, args.output_pixel_stride},
                                     .planes = 1,
                                     .bias = reinterpret_cast<const double*>(parameters_.get()) + padded_,
                                     .multipliers = multipliers,
                                     .output = {output, geometry.output_pixel_size()},
                                     .rows = geometry.x.output,
                                     .columns = geometry.output_channels,
                                     .range = range_});
    }
  }

  const Kernels& kernels_;
  bool of_shorts_;
  std::int32_t zero_point_;
  ByteRange range_;
  Size padded_;
  /// Of a row of words, with its padding.
  Size width_;
  Word word_;
  /// Under the filter.
  Size word_rows_;
  bool shares_words_;
  Size slots_;
  Size shifts_;
  backend::PackedWeights weights_;
  backend::PackedWeights parameters_;
};

}  // namespace

std::shared_ptr<Layer> make_integer_depthwise(Lowering& lowering, const Fusion& fusion,
                                              const Geometry& geometry, const Product& product,
                                              const WeightMatrix& matrix) {
  return std::make_shared<IntegerDepthwise>(lowering, fusion, geometry, product, matrix);
}

}  // namespace ulna::cpu
