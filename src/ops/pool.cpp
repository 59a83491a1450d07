#include "ops/pool.h"

#include "core/arithmetic.h"
#include "ops/requantize.h"

namespace ulna::ops {
namespace {

/// `finish(maximum or sum, divisor)` for each output.
template <typename T>
std::vector<T> pool(const Pool& op, const std::vector<T>& x, const Shape& input, const Shape& output,
                    const auto& finish) {
  const Slides slides = op.window.slides(input, Shape(op.size));
  const std::int64_t channels = input[-1];
  std::vector<T> results(output.elements());
  for_each_window(input[0], slides,
                  [&](std::int64_t pixel, const PerAxis& position, std::span<const Tap> taps) {
                    const std::int64_t divisor = op.divisor(slides, position, std::ssize(taps));
                    for (std::int64_t channel = 0; channel < channels; ++channel) {
                      T pooled = 0;
                      for (const Tap& tap : taps) {
                        const T value = x[tap.pixel * channels + channel];
                        if (op.function != PoolFunction::max) {
                          pooled += value;
                        } else if (&tap == taps.data() || value > pooled || std::isnan(value)) {
                          pooled = value;
                        }
                      }
                      results[pixel * channels + channel] = finish(pooled, divisor);
                    }
                  });
  return results;
}

}  // namespace

std::int64_t Pool::divisor(const Slides& slides, const PerAxis& position, std::int64_t taps_on_input) const {
  if (function != PoolFunction::average) return 1;
  if (!count_padding) return std::max<std::int64_t>(taps_on_input, 1);
  std::int64_t taps = 1;
  for (int axis = 0; axis < 3; ++axis) {
    const Slide& slide = slides[axis];
    const std::int64_t room = slide.input + slide.after - slide.source(position[axis], 0);
    taps *= std::clamp<std::int64_t>(divide_up(room, slide.dilation), 1, slide.size);
  }
  return taps;
}

Types Pool::infer(Inputs in) const {
  const Shape& x = in[0].shape();
  require(std::ranges::count(size, any) == 0, "{} is not a valid window size", size);
  const TensorType type =
      result_type(result, in[0], window.output_shape(x, Shape(size), x.has_rank() ? x[-1] : any));
  require_matching_result(in[0], type);
  return {type};
}

void Pool::reference(Tensors in, Tensors out) const {
  if (!in[0].quantization()) {
    return write(out[0], pool(*this, read<double>(in[0]), in[0].shape(), out[0].shape(),
                              [&](double pooled, std::int64_t count) {
                                return bounds(pooled / static_cast<double>(count));
                              }));
  }
  const OutputRange range(out[0].type(), bounds);
  write(out[0], pool(*this, read_centred(in[0]), in[0].shape(), out[0].shape(),
                     [&](std::int64_t pooled, std::int64_t count) {
                       return range.requantize(pooled, mean_multiplier(in[0].type(), out[0].type(), count));
                     }));
}

}  // namespace ulna::ops
