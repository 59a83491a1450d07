// Reads weights out of a model's constants.
#pragma once

#include "backends/cpu/kernels/table.h"
#include "ops/conv.h"

namespace ulna::cpu {

/// A constant seen as a matrix with a column for each output channel and a row for each tap and input
/// channel.
class WeightMatrix {
 public:
  WeightMatrix(Tensor tensor, const ops::Filter& filter);
  /// The right side of a matmul: [depth, columns], or if `transposed` [columns, depth].
  WeightMatrix(Tensor tensor, bool transposed);

  Tensor tensor;
  Size outputs;
  Size inputs;
  Size taps;

  /// What `read` gives for quantized weights: what they stand for, the stored integers less their zero
  /// points, or less what makes them signed bytes.
  enum class Values : std::uint8_t { real, centred, signed_bytes };

  /// Writes `count` columns from `first` on, as rows that are `stride` floats apart, in the order tap, input.
  void read(const Kernels& kernels, Values values, Size first, Size count, float* rows, Size stride) const;
  /// Tells apart the matrices that one tensor can stand for.
  std::string key() const;

  /// Of a column, as `signed_bytes` gives it.
  std::int32_t zero_point(Size output) const;
  bool has_zero_points() const;
  /// Or one for all.
  bool has_scale_for_each_column() const;

 private:
  std::int32_t sign_offset() const { return tensor.dtype() == DType::u8 ? 128 : 0; }
  void read_stored(const Kernels& kernels, Values values, Size first, Size count, float* rows,
                   Size stride) const;
  void read_run(Values values, Size position, std::span<float> run) const;

  Size output_stride_;
  Size input_stride_;
  Size tap_stride_;
};

}  // namespace ulna::cpu
