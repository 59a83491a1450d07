#include <bit>
#include <cmath>

#include "ops/binary.h"
#include "ops/conv_transpose.h"
#include "ops/matmul.h"
#include "passes/passes.h"

namespace ulna::passes {
namespace {

using ops::BinaryFunction;

/// One finite number for each channel of `x`, if that is what `operand` broadcasts to.
std::optional<std::vector<double>> per_channel_values(Ref operand, Ref x) {
  if (!operand.is_constant() || !x.shape().has_rank() || operand.rank() > x.rank() || x.rank() == 0)
    return {};
  const std::int64_t channels = x.shape()[-1];
  const std::int64_t count = operand.shape().elements();
  if (channels <= 0 || (count != 1 && (count != channels || operand.shape()[-1] != channels))) return {};
  std::vector<double> values = read<double>(operand.constant());
  values.resize(channels, double{values.front()});
  if (!std::ranges::all_of(values, [](double value) { return std::isfinite(value); })) return {};
  return values;
}

/// Absent if the scaled weights leave the range of f32, which the scaled sums need not.
Tensor scaled_weights(const Tensor& weights, int channel_axis, const std::vector<double>& factors) {
  const AxisSplit split = split_at(weights.shape(), channel_axis);
  const Tensor scaled({DType::f32, weights.shape()});
  read_into(weights, 0, scaled.mutable_values<float>());
  float* value = scaled.mutable_values<float>().data();
  // Magnitudes order as their bits do, with NaN last.
  std::uint32_t largest = 0;
  for (std::int64_t outer = 0; outer < split.outer; ++outer) {
    for (const double factor : factors) {
      for (std::int64_t inner = 0; inner < split.inner; ++inner, ++value) {
        *value = static_cast<float>(*value * factor);
        largest = std::max(largest, std::bit_cast<std::uint32_t>(std::abs(*value)));
      }
    }
  }
  return std::isnormal(std::bit_cast<float>(largest)) ? scaled : Tensor();
}

int channel_axis_of(const auto& conv, Ref filter) {
  return ops::Filter(conv.layout, filter.shape()).output_axis;
}
int channel_axis_of(const ops::MatMul& matmul, Ref) { return matmul.transpose_b ? -2 : -1; }

/// `binary` applied to `product` and `values`, as one `T`.
template <typename T>
Refs fold_into(Match& match, const ops::Binary& binary, Ref product, std::vector<double> values) {
  const T* producer = match.absorb<T>(product);
  if (producer == nullptr || producer->bounds != ops::Bounds{}) return {};
  Refs inputs = operands_of(product);
  inputs.resize(std::max<std::size_t>(inputs.size(), 3));
  if (inputs[0].quantization() || (inputs[2] && !inputs[2].is_constant())) return {};
  std::vector<double> bias =
      inputs[2] ? read<double>(inputs[2].constant()) : std::vector<double>(values.size());

  if (binary.function == BinaryFunction::add || binary.function == BinaryFunction::subtract) {
    const double sign = binary.function == BinaryFunction::add ? 1 : -1;
    for (std::size_t i = 0; i < bias.size(); ++i) bias[i] += sign * values[i];
  } else {
    if (!inputs[1].is_constant() || !is_float(inputs[1].dtype())) return {};
    const int channel_axis = channel_axis_of(*producer, inputs[1]);
    // A transposed filter has the outputs of only one group.
    if (inputs[1].shape()[channel_axis] != std::ssize(values)) return {};
    for (std::size_t i = 0; i < bias.size(); ++i) {
      if (binary.function == BinaryFunction::divide) {
        if (values[i] == 0) return {};
        values[i] = 1 / values[i];
      }
      bias[i] *= values[i];
    }
    const Tensor scaled = scaled_weights(inputs[1].constant(), channel_axis, values);
    if (!scaled) return {};
    inputs[1] = product.graph().constant(scaled);
  }
  if (!std::ranges::all_of(bias, [](double value) { return std::isfinite(static_cast<float>(value)); }))
    return {};
  inputs[2] = product.graph().constant(make_tensor({DType::f32, {std::ssize(bias)}}, bias));
  T folded = *producer;
  folded.bounds = binary.bounds;
  return {emit(folded, inputs)};
}

}  // namespace

Refs fold_channel_affine(Match& match) {
  const auto* binary = match.op.as<ops::Binary>();
  if (binary == nullptr || match.in[0].dtype() != DType::f32) return {};
  const bool commutes =
      binary->function == BinaryFunction::add || binary->function == BinaryFunction::multiply;
  if (!commutes && binary->function != BinaryFunction::subtract && binary->function != BinaryFunction::divide)
    return {};
  const int side = commutes && match.in[0].is_constant() ? 1 : 0;
  const Ref product = match.in[side];
  const auto fold = made_by<ops::Conv>(product) != nullptr            ? fold_into<ops::Conv>
                    : made_by<ops::ConvTranspose>(product) != nullptr ? fold_into<ops::ConvTranspose>
                    : made_by<ops::MatMul>(product) != nullptr        ? fold_into<ops::MatMul>
                                                                      : nullptr;
  auto values = fold != nullptr ? per_channel_values(match.in[1 - side], product) : std::nullopt;
  return values ? fold(match, *binary, product, std::move(*values)) : Refs{};
}

}  // namespace ulna::passes
