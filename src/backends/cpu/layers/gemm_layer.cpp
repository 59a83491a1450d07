#include <cstring>

#include "backends/cpu/layers/layer.h"
#include "core/arithmetic.h"

namespace ulna::cpu {
namespace {

bool is_padded(const ops::Slide& slide) {
  return slide.before > 0 || slide.source(slide.output - 1, slide.size - 1) >= slide.input;
}
/// The inputs, padding included, that this many outputs span.
Size span_of(const ops::Slide& slide, Size outputs) { return (outputs - 1) * slide.stride + slide.reach(); }

/// Taps that lie side by side are one segment, which spares a first layer with 3 channels most of its
/// overhead.
Size taps_per_segment(const Geometry& geometry, Size groups) {
  if (groups > 1 || geometry.x.dilation > 1) return 1;
  const bool is_column =
      geometry.x.input == 1 && span_of(geometry.x, geometry.x.output) == 1 && geometry.x.before == 0;
  return is_column && geometry.y.dilation == 1 ? geometry.y.size : geometry.x.size;
}

class GemmLayer final : public Layer {
 public:
  GemmLayer(Lowering& lowering, const Fusion& fusion, const Geometry& sizes, const Product& product,
            const WeightMatrix& matrix, Size groups)
      : Layer(lowering, fusion, sizes),
        kernels_(lowering.kernels),
        gemm_(lowering, product, matrix, groups, taps_per_segment(sizes, groups)),
        conversion_(gemm_.conversion()),
        pixel_size_(conversion_ != nullptr ? sizes.input_pixel_size / element_size(product.x) * 2
                                           : sizes.input_pixel_size),
        zero_point_(product.x.quantization ? product.x.quantization.zero_point() : 0) {
    const Size taps = taps_per_segment(geometry, groups);
    staged_ = conversion_ != nullptr || gemm_.overreads() || is_padded(geometry.y) || is_padded(geometry.x);
    for (Size tap = 0; tap < matrix.taps; tap += taps) {
      offsets_.push_back(tap / geometry.x.size * geometry.y.dilation * row_size() +
                         tap % geometry.x.size * geometry.x.dilation * pixel_size_);
    }
  }

  void flatten() override {
    if (!geometry.is_pointwise()) return;
    const Size pixels = std::exchange(geometry.batch, 1) * geometry.y.output * geometry.x.output;
    geometry.y = {pixels, pixels};
    geometry.x = {};
  }

  std::string kernel_name() const override { return gemm_.kernel_name(); }
  Size slices() const override { return gemm_.panels().size(); }
  Size weight_size() const override { return gemm_.weight_size(); }
  Size cycles() const override {
    return (gemm_.words() / 2 + 1) * gemm_.panels().padded_columns() / kernels_.lanes;
  }
  Size input_pixel_size_in_cache() const override { return std::min(pixel_size_, gemm_.row_size_in_cache()); }

  std::size_t scratch_size(Size rows) const override {
    return gemm_.scratch_size(rows * geometry.x.output) +
           (staged_ ? span_of(geometry.y, rows) * row_size() + Gemm::overread : 0);
  }

 private:
  /// Of the image that the kernel reads.

  Size row_size() const {
    return (staged_ ? span_of(geometry.x, geometry.x.output) : geometry.x.input) * pixel_size_;
  }

  Interval channels_of(Interval slices) const override {
    const Panel last = gemm_.panels()[slices.end - 1];
    return {gemm_.panels()[slices.first].first_column, last.first_column + last.columns};
  }

  /// Copies the band's input with its padding. Beside a product that reads each pixel for every tap and panel
  /// that costs little, and it frees the kernel from all bounds checks.
  void stage(const Band& band, std::byte* target) const {
    const Size size = row_size();
    const Size before = std::min(geometry.x.before * pixel_size_, size);
    const Size copied = std::min(geometry.x.input * pixel_size_, size - before);
    const Size first = geometry.y.source(band.rows.first, 0);
    const Size count = span_of(geometry.y, band.rows.size());
    const Size above = std::clamp<Size>(-first, 0, count);
    const Size present = std::clamp<Size>(geometry.y.input - first, above, count) - above;
    const auto pad = [&](std::byte* place, Size bytes) {
      if (bytes > 0) std::memset(place, conversion_ != nullptr ? 0 : zero_point_, bytes);
    };
    pad(target, above * size);
    target += above * size;
    pad(target + present * size, (count - above - present) * size);
    for (Size row = 0; copied < size && row < present; ++row) {
      pad(target + row * size, before);
      pad(target + row * size + before + copied, size - before - copied);
    }
    if (present == 0 || copied == 0) return;
    MapArgs rows{.input = {band.input + (first + above - band.first_input_row) * geometry.input_row_size(),
                           geometry.input_row_size()},
                 .output = {target + before, size},
                 .rows = present,
                 .columns = conversion_ != nullptr ? copied / 2 : copied,
                 .range = {.zero_point = zero_point_}};
    // Rows without padding at their sides, as those of a matmul or a 1-D convolution are, go in one piece.
    if (copied == size && copied == geometry.x.input * pixel_size_)
      rows.columns *= std::exchange(rows.rows, 1);
    (conversion_ != nullptr ? *conversion_ : kernels_.copy)(rows);
  }

  void compute(const Band& band) const override {
    const Size width = geometry.x.output;
    const Size pixels = band.rows.size() * width;
    const Size step = geometry.x.stride * pixel_size_;
    GemmRows input{nullptr,         step, width, width, geometry.y.stride * row_size() - width * step,
                   offsets_.data(), 0,    0};
    if (staged_) {
      std::byte* copy = band.scratch + gemm_.scratch_size(pixels);
      stage(band, copy);
      input.data = copy;
    } else {
      input.data = band.input + (geometry.y.source(band.rows.first, 0) - band.first_input_row) * row_size();
    }
    gemm_.multiply(input, pixels, band.slices, {band.output, geometry.output_pixel_size()}, band.residual,
                   band.scratch);
  }

  const Kernels& kernels_;
  Gemm gemm_;
  const Kernel<MapArgs>* conversion_;
  /// Of the image that the kernel reads.
  Size pixel_size_;
  std::int32_t zero_point_;
  bool staged_ = false;
  std::vector<Size> offsets_;
};

}  // namespace

std::shared_ptr<Layer> make_gemm_layer(Lowering& lowering, const Fusion& fusion, const Geometry& geometry,
                                       const Product& product, const WeightMatrix& matrix, Size groups) {
  return std::make_shared<GemmLayer>(lowering, fusion, geometry, product, matrix, groups);
}

}  // namespace ulna::cpu
