// TOSA's operators as functions of terms, so that a lowering reads as a formula. Each leaves out an operator
// that would change nothing, and rearranges a constant on the spot.
#pragma once

#include "formats/tosa/builder.h"

namespace ulna::tosa {

/// A constant of the element type of `like`.
Term constant_like(const Term& like, const Shape& shape, const std::vector<double>& values);
/// The same with one element, as TOSA takes a zero point.
inline Term scalar_like(const Term& like, double value) { return constant_like(like, {1}, {value}); }

Term reshape(const Term& x, const Shape& shape);
Term transpose(const Term& x, const Ints& permutation);
Term reverse(const Term& x, int axis);
Term slice(const Term& x, const PerAxis& first, const Shape& shape);
Term slice(const Term& x, int axis, std::int64_t first, std::int64_t count);
/// Negative amounts crop.
Term pad(Term x, const PerAxis& before, const PerAxis& after, const Term& value);
Term concat(const std::vector<Term>& pieces, int axis);
Term broadcast_to(const Term& x, const Shape& shape);
/// The elements of x at `indices`, a list of i32, along an axis.
Term take(const Term& x, int axis, const Term& indices);

/// An operator on the elements of one tensor, or of two that broadcast under NumPy's rules.
Term apply(Op op, const Term& x);
Term apply(Op op, const Term& a, const Term& b);
inline Term apply(Op op, const Term& a, double b) { return apply(op, a, constant_like(a, {}, {b})); }
Term select(const Term& condition, const Term& a, const Term& b);
inline Term select(const Term& condition, double a, const Term& b) {
  return select(condition, constant_like(b, {}, {a}), b);
}
/// From a float this rounds to the nearest, and saturates.
Term cast(const Term& x, DType to);
Term clamp(const Term& x, const ops::Bounds& stored);
/// Leaves the axis, with one element.
Term reduce(Op op, const Term& x, int axis);
/// The product of two i32 over 2^`shift`, rounded.
Term multiply(const Term& a, const Term& b, int shift);

Term operator+(const Term& a, const auto& b) { return apply(Op::add, a, b); }
Term operator-(const Term& a, const auto& b) { return apply(Op::sub, a, b); }
inline Term operator*(const Term& a, const Term& b) { return multiply(a, b, 0); }
inline Term operator*(const Term& a, double b) { return b == 1 ? a : a * constant_like(a, {}, {b}); }
inline Term operator/(const Term& a, const Term& b) { return a * apply(Op::reciprocal, b); }
Term operator-(const Term& x);
inline Term is_negative(const Term& x) { return apply(Op::greater, constant_like(x, {}, {0}), x); }

/// One side of a RESCALE. Only bytes have a zero point.
struct Stored {
  DType dtype = DType::i32;
  std::int64_t zero_point = 0;
};

/// (x - `zero_point`) * multiplier, rounded and saturated. There is one multiplier, or one for each index
/// along the last axis.
Term rescale(const Term& x, std::int64_t zero_point, const std::vector<double>& multipliers, const Stored& to,
             const Attributes& signs = {});
/// Gives the i8 at x + 128 in a list of 256.
Term look_up(const Term& x, const std::vector<double>& entries);

}  // namespace ulna::tosa
