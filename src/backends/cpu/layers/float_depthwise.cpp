
#include "backends/cpu/layers/layer.h"
#include "core/arithmetic.h"

namespace ulna::cpu {
namespace {

class FloatDepthwise final : public Layer {
 public:
  FloatDepthwise(Lowering& lowering, const Fusion& fusion, const Geometry& sizes, const Product& product,
                 const WeightMatrix& matrix)
      : Layer(lowering, fusion, sizes),
        kernels_(lowering.kernels),
        range_(float_range(product.bounds)),
        vectors_(divide_up<Size>(matrix.outputs, kernels_.lanes)),
        filter_size_(matrix.taps * kernels_.lanes * 4),
        bias_(pack_float_bias(lowering, product.bias, Panels(kernels_, matrix.outputs))) {
    weights_ = lowering.weights.get(
        {&matrix.tensor, 1}, text("float depthwise {}", matrix.key()), weight_size(), [&](std::byte* packed) {
          for (Size first = 0; first < matrix.outputs; first += kernels_.lanes, packed += filter_size_) {
            matrix.read(kernels_, WeightMatrix::Values::real, first,
                        std::min<Size>(kernels_.lanes, matrix.outputs - first),
                        reinterpret_cast<float*>(packed), kernels_.lanes);
          }
        });
  }

  bool reads_rings() const override { return true; }
  std::string kernel_name() const override { return kernels_.depthwise_floats.entry.name; }
  Size slices() const override { return divide_up(geometry.output_channels, slice_channels); }
  Size weight_size() const override { return vectors_ * filter_size_; }
  Size cycles() const override { return (geometry.y.size * geometry.x.size + 6) * vectors_ / 2; }
  std::size_t scratch_size(Size) const override { return geometry.y.size * sizeof(void*); }

 private:
  static constexpr Size slice_channels = 64;

  Interval channels_of(Interval slices) const override {
    return {slices.first * slice_channels, std::min(slices.end * slice_channels, geometry.output_channels)};
  }

  void compute(const Band& band) const override {
    const ops::Slide& x = geometry.x;
    auto** rows = reinterpret_cast<const void**>(band.scratch);
    DepthwiseArgs args{.rows = rows,
                       .input_pixel_stride = geometry.input_pixel_size,
                       .x = {x.input, x.size, x.stride, x.dilation, -x.before, x.output},
                       .filter_size = filter_size_,
                       .output_pixel_stride = geometry.output_pixel_size(),
                       .real_range = range_};
    const Interval channels = channels_of(band.slices);
    args.channels = channels.size();
    args.input_offset = channels.first * 4;
    args.bias = bias_.get() + channels.first * 4;
    const std::byte* filters = weights_.get() + channels.first * geometry.y.size * x.size * 4;
    for (Size y = band.rows.first; y < band.rows.end; ++y) {
      const Interval taps = taps_on_input(geometry.y, y);
      args.row_count = taps.size();
      for (Size i = 0; i < taps.size(); ++i) rows[i] = input_row(band, geometry.y.source(y, taps.first + i));
      args.weights = filters + taps.first * x.size * kernels_.lanes * 4;
      args.output = band.output + (y - band.rows.first) * geometry.output_row_size() + channels.first * 4;
      kernels_.depthwise_floats(args);
    }
  }

  const Kernels& kernels_;
  FloatRange range_;
  Size vectors_;
  /// Of one vector of channels.
  Size filter_size_;

  backend::PackedWeights bias_;
  backend::PackedWeights weights_;
};

}  // namespace

std::shared_ptr<Layer> make_float_depthwise(Lowering& lowering, const Fusion& fusion,
                                            const Geometry& geometry, const Product& product,
                                            const WeightMatrix& matrix) {
  return std::make_shared<FloatDepthwise>(lowering, fusion, geometry, product, matrix);
}

}  // namespace ulna::cpu
