// Operators that make up their elements.
#pragma once

#include "ops/common.h"

namespace ulna::ops {

/// start, start + step, ... up to but without the limit. Operands: start, limit and step, of one type.
struct Range {
  static constexpr std::string_view name = "Range";
  static constexpr OperandSet deciding = {0, 1, 2};

  Types infer(Inputs in) const;
  void reference(Tensors in, Tensors out) const;
};

ULNA_ENUM(Distribution, uniform, normal)

/// Fresh random numbers in each run: uniform from 0 to 1, or standard normal. Operands: the shape.
struct Random {
  static constexpr std::string_view name = "Random";
  static constexpr OperandSet deciding = {0};
  static constexpr bool is_random = true;
  Distribution distribution;
  DType dtype = DType::f32;
  /// With a seed, every run gives the same numbers.
  std::optional<std::int64_t> seed = {};
  ULNA_FIELDS(distribution, dtype, seed)

  Types infer(Inputs in) const;
  void reference(Tensors in, Tensors out) const;
};

/// The i64 numbers from 0 up to `count`, which has one element.
Ref iota(Ref count);
/// `on` at each index along a new axis of `depth` elements, and `off` elsewhere. An index that is negative or
/// too large marks nothing.
Ref one_hot(Ref indices, Ref depth, Ref on, Ref off, std::int64_t axis);

}  // namespace ulna::ops
