#include "backends/cpu/layers/layer.h"

namespace ulna::cpu {

Geometry Geometry::of(const Lowering& lowering, const Fusion& fusion, const ops::Slides& slides) {
  const TensorType& input = lowering.graph.type(fusion.input(0));
  const TensorType& result = lowering.graph.type(fusion.node->outputs[0]);
  return {input.shape[0],   slides[1],           slides[2], input.shape[-1] * element_size(input),
          result.shape[-1], element_size(result)};
}

bool Geometry::is_pointwise() const {
  const auto is_identity = [](const ops::Slide& slide) {
    return slide.size == 1 && slide.stride == 1 && slide.before == 0 && slide.output == slide.input;
  };
  return is_identity(y) && is_identity(x);
}

Interval Geometry::input_rows(Interval rows) const {
  const Size first = std::clamp<Size>(y.source(rows.first, 0), 0, y.input);
  return {first, rows.size() == 0 ? first
                                  : std::clamp<Size>(y.source(rows.end - 1, y.size - 1) + 1, first, y.input)};
}

void Layer::run(const Band& band) const {
  if (band.rows.size() == 0) return;
  compute(band);
  if (!activation_) return;
  const Interval channels = channels_of(band.slices);
  const MutableRows pixels{band.output + channels.first * geometry.output_element,
                           geometry.output_pixel_size()};
  activation_({pixels.data, pixels.stride}, pixels, band.rows.size() * geometry.x.output, channels.size());
}

}  // namespace ulna::cpu
