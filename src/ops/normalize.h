// Operators that scale elements by statistics of their neighbours. All are for floats.
#pragma once

#include "ops/common.h"

namespace ulna::ops {

/// Layer norm over the last `axes` axes: (x - mean) / sqrt(variance + epsilon) * scale + bias. Operands: x
/// and optionally the scale and the bias, which are floats of any width, with one element for each of a
/// row's.
///
/// Elsewhere this is called LayerNorm and RMSNorm.
struct Normalize {
  static constexpr std::string_view name = "Normalize";
  std::int64_t axes = 1;
  float epsilon = 1e-5F;
  /// Without this the mean counts as 0, which is RMS norm.
  bool centre = true;
  ULNA_FIELDS(axes, epsilon, centre)

  /// The elements that are normalised together, or `any`.
  std::int64_t row_length(const Shape& x) const;

  Types infer(Inputs in) const;
  void reference(Tensors in, Tensors out) const;
};

/// The statistics of an instance or group norm, for x as [batch, spatial..., channels]. Operands: x. Results:
/// the mean and 1 / sqrt(variance + epsilon) of each channel's group in each image, with spatial axes of 1.
struct GroupStatistics {
  static constexpr std::string_view name = "GroupStatistics";
  /// The channels of a group, which are neighbours.
  std::int64_t group_size = 1;
  float epsilon = 1e-5F;
  ULNA_FIELDS(group_size, epsilon)

  Types infer(Inputs in) const;
  void reference(Tensors in, Tensors out) const;
};

/// x / (bias + alpha * s)^beta, where s sums the squares in a window along the last axis. Operands: x.
///
/// Elsewhere this is called LRN.
struct LocalResponseNorm {
  static constexpr std::string_view name = "LocalResponseNorm";
  /// The window's elements on either side of its own.
  std::int64_t before = 0;
  std::int64_t after = 0;
  float bias = 1;
  float alpha = 1;
  float beta = 0.5F;
  ULNA_FIELDS(before, after, bias, alpha, beta)

  Types infer(Inputs in) const;
  void reference(Tensors in, Tensors out) const;
};

/// True if `operand` has one element for each of a row's, and adds no axis to x.
bool spans_a_row(Ref operand, Ref x, const Normalize& op);
/// Also takes a scale and a bias that broadcast against x in any way. Either may be absent.
Ref normalize(Ref x, Ref scale, Ref bias, const Normalize& op);
/// Normalises each of `groups` runs of channels of x as [batch, channels, ...]. With as many groups as
/// channels, which `any` stands for, that is instance norm.
Ref normalize_groups(Ref x, std::int64_t groups, float epsilon);

}  // namespace ulna::ops
