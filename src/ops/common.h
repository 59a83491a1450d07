// What the families of operators share.
#pragma once

#include <limits>

#include "core/elements.h"
#include "graph/graph.h"

namespace ulna::ops {

using ir::emit;
using ir::Inputs;
using ir::OperandSet;
using ir::Ref;
using ir::Refs;
using ir::Tensors;
using ir::Types;

/// How an operator stores its result, where that is not decided by its operands.
struct Encoding {
  DType dtype = DType::f32;
  Quantization quantization = {};
  ULNA_FIELDS(dtype, quantization)

  static Encoding of(const TensorType& type) { return {type.dtype, type.quantization}; }
  TensorType with_shape(const Shape& shape) const { return {dtype, shape, quantization}; }
  bool operator==(const Encoding&) const = default;
};

/// The real range to which a result is clamped: ReLU and its kin.
struct Bounds {
  double low = -std::numeric_limits<double>::infinity();
  double high = std::numeric_limits<double>::infinity();
  ULNA_FIELDS(low, high)

  /// NaN passes through. If `low` is above `high`, the result is `high`.
  double operator()(double value) const { return std::min(std::max(value, low), high); }
  /// The bounds that clamp as these and then `next` do.
  Bounds then(const Bounds& next) const { return {next(std::min(low, high)), next(high)}; }
  bool operator==(const Bounds&) const = default;
};

/// The type of `like`, with another shape.
inline TensorType with_shape(Ref like, const Shape& shape) {
  return Encoding::of(like.type()).with_shape(shape);
}

/// The type of `result` if there is one, and otherwise that of `like`.
inline TensorType result_type(const std::optional<Encoding>& result, Ref like, const Shape& shape) {
  return result ? result->with_shape(shape) : with_shape(like, shape);
}

/// Checks for `infer`. An operator that moves elements cannot carry scales that belong to positions.
void require_movable(Ref x);
void require_same_encoding(Ref a, Ref b);
void require_float(Ref x);
/// `x` and `result` are both quantized per tensor, or are of one type that is not quantized.
void require_matching_result(Ref x, const TensorType& result);

/// Constants for builders: an i64 list, and a scalar of the element type of `like` that stands for `value`.
Ref integer_list(ir::Graph& graph, const Ints& values);
Ref scalar_like(Ref like, double value);

}  // namespace ulna::ops
