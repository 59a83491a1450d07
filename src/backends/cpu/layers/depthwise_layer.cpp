#include <cstring>

#include "backends/cpu/layers/layer.h"
#include "core/arithmetic.h"
#include "core/memory.h"
#include "ops/products.h"

namespace ulna::cpu {
namespace {

/// What floats and bytes share. A slice is as many channels as fill a cache line or, for floats, four.
class DepthwiseLayer : public Layer {
 public:
  DepthwiseLayer(Lowering& lowering, const Fusion& fusion, const Geometry& sizes)
      : Layer(lowering, fusion, sizes),
        kernels_(lowering.kernels),
        padded_(round_up<Size>(sizes.output_channels, kernels_.lanes)) {}

  Size slices() const override { return divide_up(geometry.output_channels, slice_channels); }
  Size weight_size() const override { return filter_words_ * padded_ * 4; }
  Size cycles() const override { return (filter_words_ + 6) * padded_ / kernels_.lanes / 2; }

 protected:
  static constexpr Size slice_channels = 64;

  Interval channels_of(Interval slices) const override {
    return {slices.first * slice_channels, std::min(slices.end * slice_channels, geometry.output_channels)};
  }

  /// Where a channel's word for a tap goes, among the packed words.
  Size word_index(Size channel, Size tap) const {
    return (channel / kernels_.lanes * filter_words_ + tap) * kernels_.lanes + channel % kernels_.lanes;
  }

  /// Every tap's row of channels.
  std::vector<float> read_taps(const WeightMatrix& matrix, WeightMatrix::Values values) const {
    std::vector<float> taps(matrix.taps * matrix.outputs);
    matrix.read(kernels_, values, 0, matrix.outputs, taps.data(), matrix.outputs);
    return taps;
  }

  /// The arguments that do not depend on how the input is laid out.
  DepthwiseArgs args_for(const Band& band, Interval channels) const {
    return {.channels = channels.size(),
            .weights = weights_.get() + channels.first * filter_words_ * 4,
            .passes = 1,
            .bias = parameters_.get() + channels.first * 4,
            .output = {band.output + channels.first * geometry.output_element, geometry.output_row_size()},
            .output_pixel_stride = geometry.output_pixel_size()};
  }

  const Kernels& kernels_;
  Size padded_;
  Size filter_words_ = 0;
  backend::PackedWeights weights_;
  backend::PackedWeights parameters_;
};

class FloatDepthwise final : public DepthwiseLayer {
 public:
  FloatDepthwise(Lowering& lowering, const Fusion& fusion, const Geometry& sizes, const ops::Bounds& bounds,
                 const WeightMatrix& matrix)
      : DepthwiseLayer(lowering, fusion, sizes), range_(float_range(bounds)) {
    filter_words_ = matrix.taps;
    weights_ = lowering.weights.get(
        {&matrix.tensor, 1}, text("float depthwise {}", matrix.key()), weight_size(), [&](std::byte* packed) {
          const std::vector<float> taps = read_taps(matrix, WeightMatrix::Values::real);
          for (Size tap = 0; tap < matrix.taps; ++tap) {
            for (Size channel = 0; channel < matrix.outputs; ++channel) {
              reinterpret_cast<float*>(packed)[word_index(channel, tap)] =
                  taps[tap * matrix.outputs + channel];
            }
          }
        });
    parameters_ = pack_float_bias(lowering, matrix.tensor, lowering.constant(fusion.input(2)),
                                  Panels(kernels_, matrix.outputs));
  }

  std::string kernel_name() const override { return kernels_.depthwise_floats.entry.name; }
  std::size_t scratch_size(Size) const override { return 0; }

 private:
  static Sweep sweep_of(const ops::Slide& slide, Interval outputs) {
    return {slide.input,   slide.size, slide.stride, slide.dilation, slide.source(outputs.first, 0),
            outputs.size()};
  }

  void compute(const Band& band) const override {
    const Interval channels = channels_of(band.slices);
    DepthwiseArgs args = args_for(band, channels);
    args.input = {band.input, geometry.input_row_size()};
    args.input_offset = channels.first * 4 - band.first_input_row * geometry.input_row_size();
    args.input_pixel_stride = geometry.input_pixel_size;
    args.y = sweep_of(geometry.y, band.rows);
    args.x = sweep_of(geometry.x, {0, geometry.x.output});
    args.real_range = range_;
    kernels_.depthwise_floats(args);
  }

  FloatRange range_;
};

/// For each output row, interleaves the rows under the filter four at a time, with their padding, and
/// convolves those rows of words.
class ByteDepthwise final : public DepthwiseLayer {
 public:
  ByteDepthwise(Lowering& lowering, const Fusion& fusion, const Geometry& sizes, const ops::Bounds& bounds,
                const WeightMatrix& matrix)
      : DepthwiseLayer(lowering, fusion, sizes),
        quads_(divide_up<Size>(sizes.y.size, 4)),
        passes_(passes_for(matrix)),
        width_(std::max(sizes.x.before + sizes.x.input,
                        sizes.x.before + sizes.x.source(sizes.x.output - 1, sizes.x.size - 1) + 1)) {
    const TensorType x = lowering.type(fusion.input(0));
    const TensorType result = lowering.type(fusion.node->outputs[0]);
    zero_point_ = x.quantization.zero_point();
    range_ = byte_range(result, bounds);
    filter_words_ = passes_ * quads_ * geometry.x.size;
    weights_ =
        lowering.weights.get({&matrix.tensor, 1}, text("byte depthwise {} {}", matrix.key(), geometry.x.size),
                             weight_size(), [&](std::byte* packed) { pack_weights(matrix, packed); });
    const std::array sources{matrix.tensor, lowering.constant(fusion.input(2))};
    parameters_ = lowering.weights.get(
        sources, text("byte depthwise {} for {} to {}", matrix.key(), x.quantization, result.quantization),
        2 * padded_ * 4, [&](std::byte* packed) { pack_parameters(matrix, sources[1], x, result, packed); });
  }

  std::string kernel_name() const override { return kernels_.depthwise_bytes.entry.name; }
  std::size_t scratch_size(Size) const override {
    return quads_ * quad_row_size() + geometry.input_row_size();
  }
  /// Interleaving takes whole rows, so threads share this layer by rows alone.
  Size slices() const override { return 1; }

 private:
  /// A weight less its zero point may need 9 bits, and is then split into signed bytes that add up to it.
  static Size passes_for(const WeightMatrix& matrix) {
    const auto [least, greatest] = std::ranges::minmax(matrix.tensor.quantization().zero_points());
    const DType dtype = matrix.tensor.dtype();
    return std::max(divide_up<Size>(static_cast<Size>(highest_of(dtype)) - least, 127),
                    divide_up<Size>(greatest - static_cast<Size>(lowest_of(dtype)), 128));
  }

  void pack_weights(const WeightMatrix& matrix, std::byte* packed) const {
    const std::vector<float> taps = read_taps(matrix, WeightMatrix::Values::stored);
    for (Size tap = 0; tap < matrix.taps; ++tap) {
      const Size y = tap / geometry.x.size;
      for (Size channel = 0; channel < matrix.outputs; ++channel) {
        std::int32_t rest =
            static_cast<std::int32_t>(taps[tap * matrix.outputs + channel]) - matrix.zero_point(channel);
        for (Size pass = 0; pass < passes_; ++pass) {
          const std::int32_t piece = std::clamp(rest, -128, 127);
          packed[4 * word_index(channel, (pass * quads_ + y / 4) * geometry.x.size + tap % geometry.x.size) +
                 y % 4] = static_cast<std::byte>(piece);
          rest -= piece;
        }
      }
    }
  }

  void pack_parameters(const WeightMatrix& matrix, const Tensor& bias, const TensorType& x,
                       const TensorType& result, std::byte* packed) const {
    const std::vector<float> taps = read_taps(matrix, WeightMatrix::Values::stored);
    const Ints biases = bias ? read<std::int64_t>(bias) : Ints(matrix.outputs);
    for (Size channel = 0; channel < matrix.outputs; ++channel) {
      std::int64_t sum = -matrix.taps * matrix.zero_point(channel);
      for (Size tap = 0; tap < matrix.taps; ++tap)
        sum += static_cast<std::int64_t>(taps[tap * matrix.outputs + channel]);
      reinterpret_cast<std::int32_t*>(packed)[channel] =
          static_cast<std::int32_t>(biases[channel] - zero_point_ * sum);
    }
    std::ranges::copy(ops::product_multipliers(x, matrix.tensor.type(), result, matrix.outputs),
                      reinterpret_cast<float*>(packed) + padded_);
  }

  Size quad_row_size() const {
    return round_up<Size>(width_ * geometry.input_pixel_size * 4, memory_alignment);
  }
  Interval channels_of(Interval) const override { return {0, geometry.output_channels}; }

  void compute(const Band& band) const override {
    const Size pixel_words = geometry.input_pixel_size * 4;
    const Size row_size = geometry.input_row_size();
    const Size before = geometry.x.before * pixel_words;
    std::byte* padding_row = band.scratch + quads_ * quad_row_size();
    const Interval spanned{geometry.y.source(band.rows.first, 0),
                           geometry.y.source(band.rows.end - 1, geometry.y.size - 1) + 1};
    if (spanned.first < 0 || spanned.end > geometry.y.input) std::memset(padding_row, zero_point_, row_size);
    for (Size quad = 0; quad < quads_; ++quad) {
      std::byte* words = band.scratch + quad * quad_row_size();
      std::memset(words, zero_point_, before);
      std::memset(words + before + 4 * row_size, zero_point_, width_ * pixel_words - before - 4 * row_size);
    }

    DepthwiseArgs args = args_for(band, channels_of(band.slices));
    args.input = {band.scratch, quad_row_size()};
    args.input_pixel_stride = pixel_words;
    args.y = {quads_, quads_, 1, 1, 0, 1};
    args.x = {width_, geometry.x.size, geometry.x.stride, geometry.x.dilation, 0, geometry.x.output};
    args.passes = passes_;
    args.multipliers = reinterpret_cast<const float*>(parameters_.get()) + padded_;
    args.byte_range = range_;
    for (Size y = band.rows.first; y < band.rows.end; ++y) {
      for (Size quad = 0; quad < quads_; ++quad) {
        InterleaveArgs rows{.count = row_size, .output = band.scratch + quad * quad_row_size() + before};
        for (Size i = 0; i < 4; ++i) {
          // Past the filter's last row the weights are zero, so any row will do.
          const Size source = geometry.y.source(y, std::min(4 * quad + i, geometry.y.size - 1));
          rows.rows[i] = source >= 0 && source < geometry.y.input
                             ? band.input + (source - band.first_input_row) * row_size
                             : padding_row;
        }
        kernels_.interleave(rows);
      }
      args.output.data = band.output + (y - band.rows.first) * geometry.output_row_size();
      kernels_.depthwise_bytes(args);
    }
  }

  Size quads_;
  Size passes_;
  /// Of a row of words, with its padding.
  Size width_;
  std::int32_t zero_point_ = 0;
  ByteRange range_{};
};

}  // namespace

std::shared_ptr<Layer> make_depthwise_layer(Lowering& lowering, const Fusion& fusion,
                                            const Geometry& geometry, const ops::Bounds& bounds,
                                            const WeightMatrix& matrix) {
  if (geometry.output_element == 1)
    return std::make_shared<ByteDepthwise>(lowering, fusion, geometry, bounds, matrix);
  return std::make_shared<FloatDepthwise>(lowering, fusion, geometry, bounds, matrix);
}

}  // namespace ulna::cpu
