// A layer computes any band of rows of a channels-last image from the input rows that the band needs. That is
// what lets threads share one layer, and consecutive layers pass bands to each other through the cache.
#pragma once

#include "backends/cpu/layers/gemm.h"
#include "backends/cpu/steps/activation.h"
#include "core/arithmetic.h"

namespace ulna::cpu {

/// The taps of the window for output `index` that fall on the input.
inline Interval taps_on_input(const ops::Slide& slide, Size index) {
  const Size start = slide.source(index, 0);
  const auto taps_within = [&](Size distance) {
    return distance <= 0               ? 0
           : distance >= slide.reach() ? slide.size
                                       : divide_up<Size>(distance, slide.dilation);
  };
  return {taps_within(-start), taps_within(slide.input - start)};
}

struct Geometry {
  Size batch = 1;
  ops::Slide y = {};
  ops::Slide x = {};
  Size input_pixel_size = 0;
  Size output_channels = 0;
  Size output_element = 0;

  /// For a node whose first operand and result are images, with up to two spatial axes.
  static Geometry of(const Lowering& lowering, const Fusion& fusion, const ops::Slides& slides);

  Size input_row_size() const { return x.input * input_pixel_size; }
  Size output_pixel_size() const { return output_channels * output_element; }
  Size output_row_size() const { return x.output * output_pixel_size(); }
  /// True if each output pixel comes from the input pixel in the same place alone.
  bool is_pointwise() const;
  /// The rows of the input that these rows of the output read.
  Interval input_rows(Interval rows) const;
};

struct Band {
  Interval rows;
  /// Which of the layer's slices of channels to compute.
  Interval slices;
  /// Holds the input from row `first_input_row` on.
  const std::byte* input;
  Size first_input_row;
  /// These point at the band's first row.
  std::byte* output;
  const std::byte* residual;
  std::byte* scratch;
  /// If not 0, the input goes on from its start after this many rows.
  Size ring_rows = 0;
};

class Layer {
 public:
  Layer(Lowering& lowering, const Fusion& fusion, const Geometry& geometry)
      : geometry(geometry), activation_(lowering, fusion.activation) {}
  virtual ~Layer() = default;

  Geometry geometry;

  /// Computes the band, with its activation.
  void run(const Band& band) const;

  /// For a layer that runs alone: if it can, recasts its image as one column of pixels, which divides more
  /// evenly.
  virtual void flatten() {}

  /// Whether a band's input may be a ring.
  virtual bool reads_rings() const { return false; }

  virtual std::string kernel_name() const = 0;
  virtual Size slices() const = 0;
  /// Roughly, for one output pixel.
  virtual Size cycles() const = 0;
  virtual Size weight_size() const = 0;
  /// How much of an input pixel must stay in the cache while the weights stream past.
  virtual Size input_pixel_size_in_cache() const { return geometry.input_pixel_size; }
  virtual std::size_t scratch_size(Size rows) const = 0;

 protected:
  const std::byte* input_row(const Band& band, Size row) const {
    row -= band.first_input_row;
    return band.input + (band.ring_rows == 0 ? row : row % band.ring_rows) * geometry.input_row_size();
  }

 private:
  virtual Interval channels_of(Interval slices) const = 0;
  virtual void compute(const Band& band) const = 0;

  Activation activation_;
};

using Layers = std::vector<std::shared_ptr<Layer>>;

/// Convolution, or a matmul with constant weights, as a matrix product that reads its input in place.
std::shared_ptr<Layer> make_gemm_layer(Lowering& lowering, const Fusion& fusion, const Geometry& geometry,
                                       const Product& product, const WeightMatrix& matrix, Size groups = 1);
std::shared_ptr<Layer> make_float_depthwise(Lowering& lowering, const Fusion& fusion,
                                            const Geometry& geometry, const Product& product,
                                            const WeightMatrix& matrix);
std::shared_ptr<Layer> make_integer_depthwise(Lowering& lowering, const Fusion& fusion,
                                              const Geometry& geometry, const Product& product,
                                              const WeightMatrix& matrix);

}  // namespace ulna::cpu
