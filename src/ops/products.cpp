#include "ops/products.h"

#include "ops/requantize.h"

namespace ulna::ops {
namespace {

template <typename T>
void add_bias(std::vector<T>& sums, const std::vector<T>& bias) {
  for (std::size_t i = 0; !bias.empty() && i < sums.size(); ++i) sums[i] += bias[i % bias.size()];
}

void check_integer_operands(Inputs in, const TensorType& result, int channel_axis) {
  const Quantization& weights = in[1].quantization();
  require_supported(in[0].quantization().is_per_tensor() && bits_of(in[0].dtype()) <= 16 && weights &&
                        bits_of(in[1].dtype()) <= 16,
                    "{} cannot be multiplied by {}", in[0].type(), in[1].type());
  require_supported(weights.is_per_tensor() || (weights.axis() == channel_axis && weights.block_size() == 0),
                    "weights need one scale, or one for each output channel, not {}", weights);
  require(!in[2] || is_integer(in[2].dtype()), "a quantized operator's bias cannot be {}",
          in[2] ? in[2].dtype() : DType::i32);
  require_supported(result.quantization ? result.quantization.is_per_tensor() && bits_of(result.dtype) <= 16
                                        : result.dtype == DType::f32 || result.dtype == DType::i32,
                    "integer sums cannot give a result of {}", result);
}

}  // namespace

TensorType product_type(Inputs in, const std::optional<Encoding>& result, int channel_axis,
                        const Shape& shape) {
  const TensorType type = result_type(result, in[0], shape);
  if (in[0].quantization()) {
    check_integer_operands(in, type, channel_axis);
  } else if (is_float(in[0].dtype())) {
    require_matching_result(in[0], type);
    require(is_float(in[1].dtype()) || in[1].quantization(), "{} cannot be multiplied by {}", in[0].type(),
            in[1].type());
    if (in[2]) require_float(in[2]);
  } else {
    require_matching_result(in[0], type);
    require_same_encoding(in[0], in[1]);
    require_supported(is_integer(type.dtype) && !in[2], "products of {} cannot have a bias", type.dtype);
  }
  if (in[2]) {
    require(may_equal(in[2].shape().elements(), shape.has_rank() ? shape[-1] : any),
            "the bias {} does not suit a result of {}", in[2].shape(), shape);
  }
  return type;
}

std::vector<float> product_multipliers(const TensorType& x, const TensorType& weights,
                                       const TensorType& result, std::int64_t channels) {
  const std::span<const float> scales = weights.quantization.scales();
  const double x_scale = x.quantization.scale();
  const float result_scale = result.quantization ? result.quantization.scale() : 1;
  std::vector<float> multipliers(channels);
  for (std::int64_t channel = 0; channel < channels; ++channel) {
    multipliers[channel] =
        requantize_multiplier(x_scale * scales[scales.size() == 1 ? 0 : channel], result_scale);
  }
  return multipliers;
}

void store_products(std::vector<double> sums, Tensors in, const Bounds& bounds, const Tensor& out) {
  add_bias(sums, read<double>(in[2]));
  for (double& sum : sums) sum = bounds(sum);
  write(out, sums);
}

void store_products(Ints sums, Tensors in, const Bounds& bounds, const Tensor& out) {
  Ints bias = read<std::int64_t>(in[2]);
  // That leaves room for any sum.
  for (std::int64_t& term : bias) term = std::clamp(term, INT64_MIN / 2, INT64_MAX / 2);
  add_bias(sums, bias);
  const std::vector<float> multipliers =
      product_multipliers(in[0].type(), in[1].type(), out.type(), out.shape()[-1]);
  if (out.quantization()) {
    const OutputRange range(out.type(), bounds);
    for (std::size_t i = 0; i < sums.size(); ++i)
      sums[i] = range.requantize(sums[i], multipliers[i % multipliers.size()]);
  } else if (is_float(out.dtype())) {
    std::vector<double> reals(sums.size());
    for (std::size_t i = 0; i < sums.size(); ++i) {
      reals[i] = bounds(static_cast<float>(sums[i]) * multipliers[i % multipliers.size()]);
    }
    return write(out, reals);
  }
  write(out, sums);
}

}  // namespace ulna::ops
