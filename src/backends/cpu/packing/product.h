// What a convolution or a matmul computes, in the terms of a GEMM.
#pragma once

#include "backends/cpu/packing/numbers.h"
#include "backends/cpu/packing/weight_reader.h"
#include "ulna/options.h"

namespace ulna::cpu {

/// Weights or a bias that are fed, and so are packed during each run. The weights' view then has only their
/// type.
struct Feed {
  /// The weight in row r and column c is element `rows[r] + columns[c]`. Both are empty for constant weights.
  Ints rows;
  Ints columns;
  /// Each column's place in the bias. It is empty for a constant bias.
  Ints bias_places;
  DType bias_type = DType::f32;

  bool has_weights() const { return !rows.empty(); }
  bool has_bias() const { return !bias_places.empty(); }
  explicit operator bool() const { return has_weights() || has_bias(); }
};

/// Types are those in memory.
struct Product {
  TensorType x;
  TensorType result;
  WeightView weights;
  Tensor bias = {};
  Feed feed = {};
  ops::Bounds bounds = {};
  /// The clamp after a residual of floats, and the arithmetic of a residual of bytes.
  FloatRange residual_range = unbounded;
  ByteSum residual_sum = {};
  /// The model allows rows of floats to be rounded to bytes as they come.
  bool may_quantize_rows = false;
  /// It is one that the CPU has arithmetic for.
  Precision precision = Precision::fp32;
  /// The label of its node, for when halves overflow.
  std::string node = {};

  /// The weights will be fed, laid out as their view says.
  void feed_weights();
  void feed_bias(DType dtype);
  /// A product with some of these weights. It has `columns` once for each list of rows, side by side, and
  /// those rows form `taps` taps. The lists must differ only by a shift of whole taps. Constants are copied.
  Product select(std::span<const Ints> rows, Size taps, Interval columns) const;
  /// The same product, with as many groups merged as keep their outputs within `most_outputs`. Each output
  /// has weights of zero for the inputs of the other groups. The weights must be constant integers.
  Product with_wider_groups(Size most_outputs) const;
};

/// Stands for weights that are fed. Its elements must not be read.
Tensor placeholder_for(const TensorType& type);

/// As `read_columns`, for fed weights that lie at `data`.
void read_fed_columns(const Kernels& kernels, const Product& product, const std::byte* data,
                      WeightValues values, Size first, Size count, float* rows, Size stride);

}  // namespace ulna::cpu
