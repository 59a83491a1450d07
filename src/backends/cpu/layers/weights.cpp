#include "backends/cpu/layers/weights.h"

#include <cstring>

namespace ulna::cpu {

WeightMatrix::WeightMatrix(Tensor tensor, const ops::Filter& filter)
    : tensor(std::move(tensor)),
      outputs(filter.outputs),
      inputs(filter.inputs),
      taps(filter.window.elements()),
      output_stride_(filter.output_stride),
      input_stride_(filter.input_stride),
      tap_stride_(filter.tap_stride) {}

WeightMatrix::WeightMatrix(Tensor matrix, bool transposed)
    : tensor(std::move(matrix)),
      outputs(tensor.shape()[transposed ? -2 : -1]),
      inputs(tensor.shape()[transposed ? -1 : -2]),
      taps(1),
      output_stride_(transposed ? inputs : 1),
      input_stride_(transposed ? 1 : outputs),
      tap_stride_(0) {}

std::string WeightMatrix::key() const {
  return text("{}/{}/{}/{}", outputs, output_stride_, input_stride_, tap_stride_);
}

std::int32_t WeightMatrix::zero_point(Size output) const {
  const auto zero_points = tensor.quantization().zero_points();
  return zero_points[zero_points.size() == 1 ? 0 : output] - sign_offset();
}

bool WeightMatrix::has_zero_points() const {
  return std::ranges::any_of(tensor.quantization().zero_points(),
                             [&](std::int32_t zero) { return zero != sign_offset(); });
}

bool WeightMatrix::has_scale_for_each_column() const {
  const Quantization& quantization = tensor.quantization();
  if (!quantization || quantization.is_per_tensor()) return quantization.is_per_tensor();
  const AxisSplit split = split_at(tensor.shape(), quantization.axis());
  return quantization.block_size() == 0 && split.extent == outputs && split.inner == output_stride_;
}

void WeightMatrix::read_run(Values values, Size position, std::span<float> run) const {
  if (tensor.dtype() == DType::f32) {
    std::memcpy(run.data(), &tensor.bytes()[position * sizeof(float)], run.size_bytes());
    return;
  }
  read_into(tensor, position, run);
  if (values != Values::real || !tensor.quantization()) return;
  const ScaleIndex index_of(tensor.type());
  const auto scales = tensor.quantization().scales();
  const auto zero_points = tensor.quantization().zero_points();
  for (float& value : run) {
    const std::int64_t index = index_of(position++);
    value = (value - static_cast<float>(zero_points[index])) * scales[index];
  }
}

void WeightMatrix::read(const Kernels& kernels, Values values, Size first, Size count, float* rows,
                        Size stride) const {
  read_stored(kernels, values, first, count, rows, stride);
  if (values == Values::real || (sign_offset() == 0 && !has_zero_points())) return;
  std::vector<float> offsets(count);
  for (Size i = 0; i < count; ++i)
    offsets[i] = static_cast<float>(sign_offset() + (values == Values::centred ? zero_point(first + i) : 0));
  kernels.zip[static_cast<int>(ZipFunction::subtract)]({.a = {rows, stride * 4},
                                                        .b = {offsets.data(), 0},
                                                        .output = {rows, stride * 4},
                                                        .rows = taps * inputs,
                                                        .columns = count,
                                                        .range = unbounded});
}

void WeightMatrix::read_stored(const Kernels& kernels, Values values, Size first, Size count, float* rows,
                               Size stride) const {
  const Size depth = taps * inputs;
  if (output_stride_ != depth) {
    // Outputs are the last axis or, in a transposed convolution's filter, the one before the taps.
    for (Size row = 0; row < depth; ++row) {
      const Size position =
          first * output_stride_ + row / inputs * tap_stride_ + row % inputs * input_stride_;
      const Size run = output_stride_ == 1 ? count : 1;
      for (Size i = 0; i < count; i += run)
        read_run(values, position + i * output_stride_,
                 {rows + row * stride + i, static_cast<std::size_t>(run)});
    }
    return;
  }
  // Each output's weights are one run, so a few at a time are read and transposed.
  const bool taps_last = taps > 1 && inputs > 1 && tap_stride_ == 1;
  const Size at_once = std::min<Size>(kernels.lanes, count);
  std::vector<float> runs(at_once * depth);
  std::vector<float> reordered(taps_last ? at_once * depth : 0);
  for (Size done = 0; done < count; done += at_once) {
    const Size now = std::min(at_once, count - done);
    read_run(values, (first + done) * depth, std::span(runs).first(now * depth));
    if (!taps_last) {
      kernels.transpose({{runs.data(), depth * 4}, {rows + done, stride * 4}, now, depth});
      continue;
    }
    kernels.transpose({{runs.data(), depth * 4}, {reordered.data(), at_once * 4}, now, depth});
    for (Size input = 0; input < inputs; ++input) {
      for (Size tap = 0; tap < taps; ++tap) {
        std::copy_n(&reordered[(input * taps + tap) * at_once], now,
                    rows + (tap * inputs + input) * stride + done);
      }
    }
  }
}

}  // namespace ulna::cpu
