// Integer arithmetic on sizes.
#pragma once

#include <concepts>
#include <cstdint>

#include "core/error.h"

namespace ulna {

/// For a non-negative `value` and a positive `divisor`.
template <std::integral T>
constexpr T divide_up(T value, std::type_identity_t<T> divisor) {
  return value / divisor + (value % divisor != 0 ? 1 : 0);
}

template <std::integral T>
constexpr T round_up(T value, std::type_identity_t<T> multiple) {
  return divide_up(value, multiple) * multiple;
}

/// Sizes come from files, so they can overflow.
inline std::int64_t checked_product(std::int64_t a, std::int64_t b) {
  std::int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) fail(ErrorKind::limit, "the size {} x {} is too large", a, b);
  return product;
}

inline std::int64_t checked_sum(std::int64_t a, std::int64_t b) {
  std::int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) fail(ErrorKind::limit, "the size {} + {} is too large", a, b);
  return sum;
}

}  // namespace ulna
