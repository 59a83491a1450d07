// Depthwise convolution on dot products. The rows under the filter are interleaved into rows of words, two or
// four to a word and with their padding, and the kernel convolves those.
//
// Where the filter's rows do not fill their words, words start at even rows only, and an output that starts
// at an odd row takes a copy of the weights that is shifted by one. Two outputs then share their words.
//
// A signal has only one row, so its words hold neighbouring taps instead.
#include <cstring>

#include "backends/cpu/packing/weight_summary.h"
#include "backends/cpu/tasks/conv.h"
#include "core/memory.h"
#include "ops/products.h"

namespace ulna::cpu {
namespace {

class IntegerDepthwise final : public ConvTask {
 public:
  IntegerDepthwise(const Context& context, const Fusion& fusion)
      : ConvTask(context, fusion, Layout::dense),
        of_shorts(product.x.dtype == DType::i16),
        zero_point(product.x.quantization.zero_point()),
        range(byte_range(product.result, product.bounds)),
        padded(round_up<Size>(weights.outputs, kernels.lanes)) {
    const WeightSummary summary(context.packer, weights);
    const bool fits_bytes = summary.whole().least >= -128 && summary.whole().greatest <= 127;
    word = !of_shorts && !kernels.dot_saturates && fits_bytes ? Word::i8x4 : Word::i16x2;
    packs_taps = y.size == 1 && x.stride == 1 &&
                 (window.rank() == 1 || context.sample.has_extent(fusion.input(0), -3, 1));
    word_taps = packs_taps ? divide_up<Size>(x.size, elements_in(word)) : x.size;
    word_rows = divide_up<Size>(y.size, elements_in(word));
    shares_words = !packs_taps && y.dilation == 1 && y.size % elements_in(word) != 0;
    slots = shares_words ? (word_rows - 1) * elements_in(word) / 2 + 1 : word_rows;
    shifts = shares_words && y.stride % 2 != 0 ? 2 : 1;
    compiler::WeightStore& store = context.packer.store;
    filters = store.get(
        {&weights.tensor, 1},
        text("integer depthwise {} {} {} {} {}", weights.key(), x.size, word_taps, elements_in(word), shifts),
        shifts * shift_size(), [&](std::byte* packed) { pack_filters(packed); });
    parameters = store.get(std::array{weights.tensor, product.bias},
                           text("integer depthwise {} for {} {} to {}", weights.key(), product.x.dtype,
                                product.x.quantization, product.result.quantization),
                           4 * padded * 4, [&](std::byte* packed) { pack_parameters(summary, packed); });
  }

  std::unique_ptr<WindowJob> convolve_images(const Operands& operands,
                                             const Geometry& geometry) const override;

  const Kernel<DepthwiseArgs>& kernel() const {
    return of_shorts            ? kernels.depthwise_sums
           : word == Word::i8x4 ? kernels.depthwise_quads
                                : kernels.depthwise_pairs;
  }
  const Kernel<InterleaveArgs>& interleave() const {
    return of_shorts            ? kernels.interleave_shorts
           : word == Word::i8x4 ? kernels.interleave_quads
                                : kernels.interleave_pairs;
  }
  Size filter_size() const { return word_rows * word_taps * kernels.lanes * 4; }
  Size shift_size() const { return word_rows * word_taps * padded * 4; }

  bool of_shorts;
  std::int32_t zero_point;
  ByteRange range;
  /// The channels, padded to whole vectors.
  Size padded;
  Word word;
  bool packs_taps;
  /// The rows and the columns of words under the filter.
  Size word_rows;
  Size word_taps;
  bool shares_words;
  /// How many rows of words are kept at once, and how many copies of the filters there are.
  Size slots;
  Size shifts;
  PackedWeights filters;
  PackedWeights parameters;

 private:
  void pack_filters(std::byte* packed) const {
    const Size lanes = kernels.lanes;
    const Size filter_row = x.size * lanes;
    for (Size shift = 0; shift < shifts; ++shift) {
      for (Size first = 0; first < weights.outputs; first += lanes, packed += filter_size()) {
        std::vector<float> rows((shift + y.size) * filter_row);
        read_columns(kernels, weights, WeightValues::centred, first, std::min(lanes, weights.outputs - first),
                     &rows[shift * filter_row], lanes);
        pack_words(word, elements_in(word), rows.data(), packs_taps ? x.size : shift + y.size,
                   packs_taps ? lanes : filter_row, packed);
      }
    }
  }

  /// Stores the multipliers, then what the kernel's sums start from, and for shorts the biases as doubles.
  void pack_parameters(const WeightSummary& summary, std::byte* packed) const {
    std::ranges::copy(
        ops::product_multipliers(product.x, weights.tensor.type(), product.result, weights.outputs),
        reinterpret_cast<float*>(packed));
    const Ints biases = product.bias ? read<std::int64_t>(product.bias) : Ints(weights.outputs);
    for (Size channel = 0; channel < weights.outputs; ++channel) {
      const std::int64_t start = biases[channel] - zero_point * summary[channel].sum();
      if (of_shorts) {
        reinterpret_cast<double*>(packed)[padded + channel] = static_cast<double>(start);
      } else {
        reinterpret_cast<std::int32_t*>(packed)[padded + channel] = static_cast<std::int32_t>(start);
      }
    }
  }
};

class IntegerDepthwiseJob final : public ImageJob {
 public:
  IntegerDepthwiseJob(const IntegerDepthwise& task, const Operands& operands, const Geometry& sizes)
      : ImageJob(task, operands, sizes), task_(task) {
    const ops::Slide& x = geometry.x;
    width_ = x.before + std::max(x.input, x.source(x.output - 1, x.size - 1) + 1);
    operations = 2 * task.weights.taps * geometry.output_pixels() * geometry.output.channels;
    is_integer = !task.of_shorts;
  }

  bool reads_rings() const override { return true; }
  std::string kernel_name() const override { return task_.kernel().entry.name; }
  /// Interleaving takes whole rows, so threads share this job by rows alone.
  Size slices() const override { return 1; }
  Size weight_size() const override { return task_.shifts * task_.shift_size(); }
  Size pixel_cycles() const override {
    return (task_.word_rows * task_.word_taps + 6) * task_.padded / task_.kernels.lanes / 2;
  }

 private:
  // The scratch holds the slots for rows of words, a row of sums, the first row in each slot, the kernel's
  // list of rows, and a row of padding or a padded copy of a signal.
  Size slot_size() const {
    return round_up<Size>((width_ * geometry.output.channels + task_.kernels.lanes) * 4, memory_alignment);
  }
  Size sums_offset() const { return task_.slots * slot_size(); }
  Size tags_offset() const {
    return sums_offset() + (task_.of_shorts ? geometry.x.output * task_.padded * 4 : 0);
  }
  Size padding_offset() const { return tags_offset() + (task_.slots + task_.word_rows) * 8; }
  std::size_t kernel_scratch_size(Size) const override {
    return padding_offset() + (task_.packs_taps ? signal_size() : geometry.input_row_size());
  }
  Size signal_size() const { return (width_ + 3 * geometry.x.dilation) * geometry.input.pitch; }

  Interval channels_of(Interval) const override { return {0, geometry.output.channels}; }

  /// Fills the sides of each slot, which interleaving leaves alone.
  void pad_slots(std::byte* scratch) const {
    const Size channels = geometry.output.channels;
    const Size after = width_ - geometry.x.before - geometry.x.input;
    const auto zero = static_cast<std::uint32_t>(task_.zero_point);
    std::array<std::uint32_t, 16> words;
    words.fill(task_.word == Word::i8x4 ? (zero & 0xff) * 0x01010101 : (zero & 0xffff) * 0x10001);
    const auto fill = [&](std::byte* place, Size count) {
      for (; count >= std::ssize(words); count -= std::ssize(words), place += sizeof words)
        std::memcpy(place, words.data(), sizeof words);
      std::fill_n(reinterpret_cast<std::uint32_t*>(place), count, words[0]);
    };
    for (Size slot = 0; slot < task_.slots; ++slot, scratch += slot_size()) {
      fill(scratch, geometry.x.before * channels);
      fill(scratch + (width_ - after) * channels * 4, after * channels);
    }
  }

  /// `first` counts from the top of the padding. Rows that the band does not have meet weights of zero.
  void fill_slot(const Band& band, Interval held, Size first, std::byte* slot) const {
    const Size channels = geometry.output.channels;
    InterleaveArgs args{.count = geometry.x.input * channels,
                        .output = slot + geometry.x.before * channels * 4};
    for (Size i = 0; i < elements_in(task_.word); ++i) {
      const Size row = first + i * geometry.y.dilation - geometry.y.before;
      args.rows[i] = row >= held.first && row < held.end ? band.input.row(geometry, row)
                                                         : band.scratch + padding_offset();
    }
    task_.interleave()(args);
  }

  /// Writes what `fill_slot` counts on: the sides of the slots, and a row of padding if the band needs one.
  void prepare_padding(const Band& band) const {
    if (width_ > geometry.x.input) pad_slots(band.scratch);
    if (geometry.y.before > 0 ||
        geometry.y.source(band.rows.end - 1, geometry.y.size - 1) >= geometry.y.input)
      std::memset(band.scratch + padding_offset(), task_.zero_point, geometry.input_row_size());
  }

  /// The word of each pixel holds the inputs of a few taps, from that pixel on.
  void fill_slot_with_taps(const Band& band, Interval held, Size first, std::byte* slot) const {
    std::byte* signal = band.scratch + padding_offset();
    std::memset(signal, task_.zero_point, signal_size());
    if (const Size row = first - geometry.y.before; row >= held.first && row < held.end)
      std::memcpy(signal + geometry.x.before * geometry.input.pitch, band.input.row(geometry, row),
                  geometry.input_row_size());
    InterleaveArgs args{.count = width_ * geometry.output.channels, .output = slot};
    for (Size i = 0; i < elements_in(task_.word); ++i)
      args.rows[i] = signal + i * geometry.x.dilation * geometry.input.pitch;
    task_.interleave()(args);
  }

  void compute(const Frame&, const Band& band) const override {
    if (!task_.packs_taps) prepare_padding(band);
    const std::span tags(reinterpret_cast<Size*>(band.scratch + tags_offset()), task_.slots);
    std::ranges::fill(tags, -1);
    auto** rows = reinterpret_cast<const void**>(band.scratch + tags_offset() + task_.slots * 8);
    const Interval held = geometry.input_rows(band.rows);
    const auto* multipliers = reinterpret_cast<const float*>(task_.parameters.get());
    const Size dilation = geometry.x.dilation * (task_.packs_taps ? elements_in(task_.word) : 1);
    DepthwiseArgs args{.rows = rows,
                       .row_count = task_.word_rows,
                       .input_pixel_stride = geometry.output.channels * 4,
                       .x = {width_, task_.word_taps, geometry.x.stride, task_.word_taps > 1 ? dilation : 1,
                             0, geometry.x.output},
                       .channels = geometry.output.channels,
                       .filter_size = task_.filter_size(),
                       .bias = multipliers + task_.padded,
                       .multipliers = multipliers,
                       .output_pixel_stride = task_.of_shorts ? task_.padded * 4 : geometry.output.pitch,
                       .byte_range = task_.range};
    for (Size y = band.rows.first; y < band.rows.end; ++y) {
      const Size shift = task_.shares_words ? y * geometry.y.stride % 2 : 0;
      for (Size i = 0; i < task_.word_rows; ++i) {
        const Size first = y * geometry.y.stride - shift + i * elements_in(task_.word) * geometry.y.dilation;
        const Size slot = !task_.shares_words       ? i
                          : first / 2 < task_.slots ? first / 2
                                                    : first / 2 % task_.slots;
        rows[i] = band.scratch + slot * slot_size();
        if (std::exchange(tags[slot], first) == first) continue;
        std::byte* words = band.scratch + slot * slot_size();
        task_.packs_taps ? fill_slot_with_taps(band, held, first, words)
                         : fill_slot(band, held, first, words);
      }
      std::byte* output = band.output + (y - band.rows.first) * geometry.output_row_size();
      args.weights = task_.filters.get() + shift * task_.shift_size();
      args.output = task_.of_shorts ? band.scratch + sums_offset() : output;
      task_.kernel()(args);
      if (!task_.of_shorts) continue;
      task_.kernels.requantize_wide_sums(
          {.sums = {args.output, args.output_pixel_stride},
           .planes = 1,
           .bias = reinterpret_cast<const double*>(task_.parameters.get()) + task_.padded,
           .multipliers = multipliers,
           .output = {output, geometry.output.pitch},
           .rows = geometry.x.output,
           .columns = geometry.output.channels,
           .range = task_.range});
    }
  }

  const IntegerDepthwise& task_;
  /// The pixels in a row of words, with its padding.
  Size width_;
};

std::unique_ptr<WindowJob> IntegerDepthwise::convolve_images(const Operands& operands,
                                                             const Geometry& geometry) const {
  return std::make_unique<IntegerDepthwiseJob>(*this, operands, geometry);
}

}  // namespace

std::unique_ptr<Task> prepare_integer_depthwise(const Context& context, const Fusion& fusion) {
  return std::make_unique<IntegerDepthwise>(context, fusion);
}

}  // namespace ulna::cpu
