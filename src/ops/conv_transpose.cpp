#include "ops/conv_transpose.h"

#include "core/arithmetic.h"
#include "ops/products.h"

namespace ulna::ops {
namespace {

template <typename T>
std::vector<T> spread(const ConvTranspose& op, const std::vector<T>& x, const std::vector<T>& weights,
                      Tensors in, const Shape& result) {
  const Filter filter(op.layout, in[1].shape());
  std::vector<T> sums(result.elements());
  const auto add_pixel = [&](std::int64_t pixel, const PerAxis&, std::span<const Tap> taps) {
    for (const Tap& tap : taps) {
      for (std::int64_t input = 0; input < filter.inputs; ++input) {
        const std::int64_t group = input / (filter.inputs / op.groups);
        const T value = x[pixel * filter.inputs + input];
        const T* factors = weights.data() + input * filter.input_stride + tap.index * filter.tap_stride;
        T* targets = sums.data() + (tap.pixel * op.groups + group) * filter.outputs;
        for (std::int64_t i = 0; i < filter.outputs; ++i)
          targets[i] += value * factors[i * filter.output_stride];
      }
    }
  };
  for_each_window(result[0], op.slides(in[0].shape(), filter.window, in[3]), add_pixel);
  return sums;
}

}  // namespace

Slides ConvTranspose::slides(const Shape& x, const Shape& taps, const Tensor& sizes) const {
  const int rank = taps.rank();
  const Shape shape = with_rank(x, rank + 2);
  const Ints given = read<std::int64_t>(sizes);
  require(!sizes || (std::ssize(given) == rank && Shape(given).is_static()),
          "{} are not output sizes for {} spatial axes", given, rank);
  require(extra.empty() || (std::ssize(extra) == rank && Shape(extra).is_static()),
          "{} is not output padding for {} spatial axes", extra, rank);
  Slides all = window.slides(Shape::unranked(), taps);
  for (int axis = 0; axis < rank; ++axis) {
    Slide& slide = all[3 - rank + axis];
    slide.output = shape[axis + 1];
    if (sizes) slide.input = given[axis];
    if (slide.output == any || slide.size == any) continue;
    const std::int64_t stretched = checked_product(slide.output, slide.stride);
    const std::int64_t whole =
        checked_sum(checked_sum(stretched, slide.reach() - slide.stride), extra.empty() ? 0 : extra[axis]);
    if (!sizes)
      slide.input = window.padding == Padding::given ? whole - slide.before - slide.after : stretched;
    require(slide.input >= 0, "the padding leaves nothing of {} output elements", whole);
    const std::int64_t cropped = std::max<std::int64_t>(whole - slide.input, 0);
    if (window.padding != Padding::given)
      slide.before = window.padding == Padding::same_upper ? cropped / 2 : cropped - cropped / 2;
    slide.after = std::max<std::int64_t>(cropped - slide.before, 0);
  }
  return all;
}

Types ConvTranspose::infer(Inputs in) const {
  const Shape& x = in[0].shape();
  if (!x.has_rank() && !in[1].shape().has_rank()) return {result_type(result, in[0], x)};
  const Filter filter(layout, in[1].shape().has_rank() ? in[1].shape() : open_shape(x.rank()));
  require(groups > 0 && (filter.inputs == any || filter.inputs % groups == 0),
          "{} input channels cannot form {} groups", filter.inputs, groups);
  require(!x.has_rank() || may_equal(x[-1], filter.inputs),
          "the input is {}, but the filter takes {} channels", x, filter.inputs);
  require_supported(groups == 1 || !in[0].quantization() || in[1].quantization().is_per_tensor(),
                    "a filter in groups needs one scale, not {}", in[1].quantization());
  const bool sizes_are_open = in[3] && !in[3].integers();
  const Slides all =
      slides(sizes_are_open ? Shape::unranked() : x, filter.window, in[3] ? in[3].constant() : Tensor());
  Shape shape{x.has_rank() ? x[0] : any};
  for (const Slide& slide : std::span(all).last(filter.window.rank())) shape.push_back(slide.input);
  shape.push_back(filter.outputs == any ? any : checked_product(filter.outputs, groups));
  return {product_type(in, result, filter.output_axis, shape)};
}

void ConvTranspose::reference(Tensors in, Tensors out) const {
  compute_products(in, bounds, out[0], [&](const auto& x, const auto& weights) {
    return spread(*this, x, weights, in, out[0].shape());
  });
}

}  // namespace ulna::ops
