// What converters share: arithmetic that reads as formulas, and work on shapes that may be open.
#pragma once

#include "formats/onnx/node.h"
#include "ops/assemble.h"
#include "ops/binary.h"
#include "ops/convert.h"
#include "ops/reduce.h"
#include "ops/reshape.h"
#include "ops/unary.h"
#include "ops/view.h"

namespace ulna::onnx {

using namespace ops;

inline Ref operator+(Ref a, Ref b) { return add(a, b); }
inline Ref operator-(Ref a, Ref b) { return subtract(a, b); }
inline Ref operator*(Ref a, Ref b) { return multiply(a, b); }
inline Ref operator/(Ref a, Ref b) { return divide(a, b); }
inline Ref operator+(Ref a, double b) { return b == 0 ? a : a + scalar_like(a, b); }
inline Ref operator-(Ref a, double b) { return b == 0 ? a : a - scalar_like(a, b); }
inline Ref operator*(Ref a, double b) { return b == 1 ? a : a * scalar_like(a, b); }
inline Ref operator/(Ref a, double b) { return b == 1 ? a : a / scalar_like(a, b); }
inline Ref compare(Relation relation, Ref a, double b) {
  return ops::compare(relation, a, scalar_like(a, b));
}
/// a + b, where b is optional.
inline Ref plus(Ref a, Ref b) { return b ? a + b : a; }

inline constexpr double infinity = std::numeric_limits<double>::infinity();
inline constexpr Bounds relu_bounds{.low = 0};

/// first, first + 1, ... up to `last`.
Ints counting(std::int64_t first, std::int64_t last);
/// The elements of an operand that has to be a constant.
Ints constant_integers(Ref operand, std::string_view role);

/// The product of some dimensions of x, as an i64 list of one.
Ref dimension_product(Ref x, std::int64_t first, std::int64_t last);
/// The dimensions that a list of axes names.
Ref dimensions(Ref x, Ref axes);
/// `shape` is an i64 list, in which a 0 is 0.
inline Ref reshape_as(Ref x, Ref shape) { return emit(Reshape{}, {x, shape}); }
/// Keeps the first `kept` dimensions, and reshapes the others to `rest`.
Ref reshape_tail(Ref x, std::int64_t kept, const Ints& rest);

/// Between ONNX's [batch, channels, spatial...] and Ulna's [batch, spatial..., channels].
Ref to_channels_last(Ref x, int rank);
Ref to_channels_first(Ref x);

/// Gives x, and fails any run in which the boolean `condition` does not hold.
Ref assuming(Ref condition, std::string message, Ref x);

}  // namespace ulna::onnx
