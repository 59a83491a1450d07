// What operators that sum products of x and weights share: the types that they take, and their last step.
//
//   x          weights              bias                                result
//   float      float or quantized   float                               as x
//   quantized  quantized            integers, in steps of the two       quantized; f32; or i32 for the bare
//                                   scales' product                     sums
//
// Integer sums are exact, and their weights have one scale, or one for each output channel.
#pragma once

#include "ops/common.h"

namespace ulna::ops {

/// Checks operands x, weights and bias. `channel_axis` is the weights' axis for output channels.
TensorType product_type(Inputs in, const std::optional<Encoding>& result, int channel_axis,
                        const Shape& shape);

/// For each output channel, the multiplier from an integer sum to the result.
std::vector<float> product_multipliers(const TensorType& x, const TensorType& weights,
                                       const TensorType& result, std::int64_t channels);

/// Add the bias to sums whose last axis is the channel, then scale, clamp and store them.
void store_products(std::vector<double> sums, Tensors in, const Bounds& bounds, const Tensor& out);
void store_products(Ints sums, Tensors in, const Bounds& bounds, const Tensor& out);

/// Runs `sum_products(x, weights)` on reals or on centred integers, whichever the operands call for.
void compute_products(Tensors in, const Bounds& bounds, const Tensor& out, const auto& sum_products) {
  if (in[0].quantization()) {
    store_products(sum_products(read_centred(in[0]), read_centred(in[1])), in, bounds, out);
  } else if (is_integer(in[0].dtype())) {
    // Unsigned, so that overflow wraps.
    write(out, sum_products(read<std::uint64_t>(in[0]), read<std::uint64_t>(in[1])));
  } else {
    store_products(sum_products(read_real(in[0]), read_real(in[1])), in, bounds, out);
  }
}

}  // namespace ulna::ops
