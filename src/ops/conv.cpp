#include "ops/conv.h"

#include "core/arithmetic.h"
#include "ops/products.h"

namespace ulna::ops {
namespace {

template <typename T>
std::vector<T> convolve(const Conv& op, const std::vector<T>& x, const std::vector<T>& weights, Tensors in,
                        const Shape& result) {
  const Filter filter(op.layout, in[1].shape());
  const std::int64_t channels = in[0].shape()[-1];
  const std::int64_t group_outputs = filter.outputs / op.groups;
  std::vector<T> sums(result.elements());
  for_each_window(result[0], op.window.slides(in[0].shape(), filter.window),
                  [&](std::int64_t pixel, const PerAxis&, std::span<const Tap> taps) {
                    for (std::int64_t output = 0; output < filter.outputs; ++output) {
                      const std::int64_t first_input = output / group_outputs * filter.inputs;
                      T sum = 0;
                      for (const Tap& tap : taps) {
                        const T* values = x.data() + tap.pixel * channels + first_input;
                        const T* factors =
                            weights.data() + output * filter.output_stride + tap.index * filter.tap_stride;
                        for (std::int64_t i = 0; i < filter.inputs; ++i)
                          sum += values[i] * factors[i * filter.input_stride];
                      }
                      sums[pixel * filter.outputs + output] = sum;
                    }
                  });
  return sums;
}

}  // namespace

Filter::Filter(FilterLayout layout, const Shape& shape) {
  require(shape.rank() >= 3, "a filter needs at least 3 dimensions, not {}", shape);
  const int spatial = shape.rank() - 2;
  // The layout's name spells the order of its axes.
  const std::string_view order = to_string(layout);
  const auto axis_of = [&](char letter) {
    int axis = 0;
    for (const char earlier : order.substr(0, order.find(letter))) axis += earlier == 't' ? spatial : 1;
    return axis;
  };
  output_axis = axis_of('o');
  input_axis = axis_of('i');
  first_tap_axis = axis_of('t');
  outputs = shape[output_axis];
  inputs = shape[input_axis];
  window = sub_shape(shape, first_tap_axis, first_tap_axis + spatial);
  if (!shape.is_static()) return;
  const PerAxis strides = strides_of(shape);
  output_stride = strides[output_axis];
  input_stride = strides[input_axis];
  tap_stride = strides[first_tap_axis + spatial - 1];
}

Types Conv::infer(Inputs in) const {
  const Shape& x = in[0].shape();
  if (!x.has_rank() && !in[1].shape().has_rank()) return {result_type(result, in[0], x)};
  const Filter filter(layout, in[1].shape().has_rank() ? in[1].shape() : open_shape(x.rank()));
  const Shape shape = window.output_shape(x, filter.window, filter.outputs);
  require(groups > 0 && (filter.outputs == any || filter.outputs % groups == 0),
          "{} output channels cannot form {} groups", filter.outputs, groups);
  if (x.has_rank() && filter.inputs != any) {
    require(may_equal(x[-1], checked_product(filter.inputs, groups)),
            "the input has {} channels, but the filter takes {}", x[-1], filter.inputs * groups);
  }
  return {product_type(in, result, filter.output_axis, shape)};
}

void Conv::reference(Tensors in, Tensors out) const {
  compute_products(in, bounds, out[0], [&](const auto& x, const auto& weights) {
    return convolve(*this, x, weights, in, out[0].shape());
  });
}

}  // namespace ulna::ops
