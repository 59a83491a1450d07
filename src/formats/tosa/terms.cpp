#include "formats/tosa/terms.h"

#include <cmath>

#include "ops/view.h"

namespace ulna::tosa {
namespace {

Term list_of(const Term& sibling, const Shape& shape) {
  return sibling.builder->list({shape.begin(), shape.end()});
}

Term viewed_constant(const Term& x, const ops::View& view, const Shape& shape) {
  const Tensor elements({x.dtype, shape});
  ops::copy_view(x.constant(), view, elements);
  return x.builder->constant(elements);
}

/// TOSA broadcasts only between tensors of one rank.
Term raised(const Term& x, int rank) {
  return reshape(x, broadcast(x.shape, Shape(Ints(static_cast<std::size_t>(rank), 1))));
}

Term apply_to_all(Op op, std::vector<Term> operands, DType dtype, const std::vector<Term>& further = {}) {
  Shape shape;
  for (const Term& operand : operands) shape = broadcast(shape, operand.shape);
  for (Term& operand : operands) operand = raised(operand, shape.rank());
  operands.insert(operands.end(), further.begin(), further.end());
  return operands[0].builder->add(op, operands, dtype, shape);
}

Term constant_of(Builder& builder, DType dtype, const Ints& values) {
  return builder.constant(make_tensor({dtype, {std::ssize(values)}}, values));
}

}  // namespace

Term constant_like(const Term& like, const Shape& shape, const std::vector<double>& values) {
  return like.builder->constant(make_tensor({like.dtype, shape}, values));
}

Term reshape(const Term& x, const Shape& shape) {
  if (shape == x.shape) return x;
  if (x.constant()) return x.builder->constant(x.constant().view_as({x.dtype, shape}));
  return x.builder->add(Op::reshape, {x, list_of(x, shape)}, x.dtype, shape);
}

Term transpose(const Term& x, const Ints& permutation) {
  if (std::ranges::is_sorted(permutation)) return x;
  Shape shape;
  for (const std::int64_t axis : permutation) shape.push_back(x.shape[axis]);
  if (!x.constant()) return x.builder->add(Op::transpose, {x}, x.dtype, shape, {.permutation = permutation});
  return viewed_constant(x, ops::Transpose{permutation}.view({0, strides_of(x.shape)}, x.shape, shape, {}),
                         shape);
}

Term reverse(const Term& x, int axis) {
  return x.shape[axis] == 1 ? x : x.builder->add(Op::reverse, {x}, x.dtype, x.shape, {.axis = axis});
}

Term slice(const Term& x, const PerAxis& first, const Shape& shape) {
  if (shape == x.shape) return x;
  const PerAxis strides = strides_of(x.shape);
  if (x.constant()) return viewed_constant(x, {offset_of(first, strides), strides}, shape);
  const Term start = x.builder->list({first.begin(), first.begin() + x.rank()});
  return x.builder->add(Op::slice, {x, start, list_of(x, shape)}, x.dtype, shape);
}

Term slice(const Term& x, int axis, std::int64_t first, std::int64_t count) {
  PerAxis start{};
  start[axis] = first;
  Shape shape = x.shape;
  shape[axis] = count;
  return slice(x, start, shape);
}

Term pad(Term x, const PerAxis& before, const PerAxis& after, const Term& value) {
  Ints amounts;
  PerAxis first{};
  Shape padded = x.shape;
  Shape cropped = x.shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    padded[axis] += amounts.emplace_back(std::max<std::int64_t>(before[axis], 0));
    padded[axis] += amounts.emplace_back(std::max<std::int64_t>(after[axis], 0));
    first[axis] = std::max<std::int64_t>(-before[axis], 0);
    cropped[axis] += before[axis] + after[axis];
  }
  if (padded != x.shape) x = x.builder->add(Op::pad, {x, x.builder->list(amounts), value}, x.dtype, padded);
  return slice(x, first, cropped);
}

Term concat(const std::vector<Term>& pieces, int axis) {
  if (pieces.size() == 1) return pieces[0];
  if (pieces.size() > most_operands) {
    const auto middle = pieces.begin() + std::ssize(pieces) / 2;
    return concat({concat({pieces.begin(), middle}, axis), concat({middle, pieces.end()}, axis)}, axis);
  }
  Shape shape = pieces[0].shape;
  for (const Term& piece : std::span(pieces).subspan(1)) shape[axis] += piece.shape[axis];
  return pieces[0].builder->add(Op::concat, pieces, pieces[0].dtype, shape, {.axis = axis});
}

Term broadcast_to(const Term& x, const Shape& shape) {
  const Term tile = raised(x, shape.rank());
  if (tile.shape == shape) return tile;
  Shape repeats = shape;
  for (int axis = 0; axis < shape.rank(); ++axis) repeats[axis] /= tile.shape[axis];
  return x.builder->add(Op::tile, {tile, list_of(x, repeats)}, x.dtype, shape);
}

Term take(const Term& x, int axis, const Term& indices) {
  if (x.dtype == DType::boolean) return cast(take(cast(x, DType::i8), axis, indices), x.dtype);
  // GATHER picks rows, so the axis goes first.
  const auto [outer, extent, inner] = split_at(x.shape, axis);
  const std::int64_t count = indices.shape.elements();
  const Term rows = outer == 1 ? x : transpose(reshape(x, {outer, extent, inner}), {1, 0, 2});
  const Term picked =
      x.builder->add(Op::gather, {reshape(rows, {1, extent, outer * inner}), reshape(indices, {1, count})},
                     x.dtype, {1, count, outer * inner});
  Shape shape = x.shape;
  shape[axis] = count;
  return reshape(outer == 1 ? picked : transpose(reshape(picked, {count, outer, inner}), {1, 0, 2}), shape);
}

Term apply(Op op, const Term& x) { return x.builder->add(op, {x}, x.dtype, x.shape); }

Term apply(Op op, const Term& a, const Term& b) {
  const bool compares = op == Op::equal || op == Op::greater || op == Op::greater_equal;
  return apply_to_all(op, {a, b}, compares ? DType::boolean : a.dtype);
}

Term select(const Term& condition, const Term& a, const Term& b) {
  return apply_to_all(Op::select, {condition, a, b}, a.dtype);
}

Term cast(const Term& x, DType to) { return x.dtype == to ? x : x.builder->add(Op::cast, {x}, to, x.shape); }

Term clamp(const Term& x, const ops::Bounds& stored) {
  if (stored.low <= lowest_of(x.dtype) && stored.high >= highest_of(x.dtype)) return x;
  const ops::Bounds ordered{std::min(stored.low, stored.high), stored.high};
  if (x.dtype == DType::i32) return apply(Op::minimum, apply(Op::maximum, x, ordered.low), ordered.high);
  return x.builder->add(Op::clamp, {x}, x.dtype, x.shape, {.bounds = ordered});
}

Term reduce(Op op, const Term& x, int axis) {
  Shape shape = x.shape;
  return std::exchange(shape[axis], 1) == 1 ? x : x.builder->add(op, {x}, x.dtype, shape, {.axis = axis});
}

Term multiply(const Term& a, const Term& b, int shift) {
  return apply_to_all(Op::mul, {a, b}, a.dtype, {constant_of(*a.builder, DType::i8, {shift})});
}

Term operator-(const Term& x) {
  return x.builder->add(Op::negate, {x, scalar_like(x, 0), scalar_like(x, 0)}, x.dtype, x.shape);
}

Term rescale(const Term& x, std::int64_t zero_point, const std::vector<double>& multipliers, const Stored& to,
             const Attributes& signs) {
  constexpr int greatest_shift = 62;
  Ints mantissas;
  Ints shifts;
  for (const double multiplier : multipliers) {
    // TOSA leaves a result of over 30 bits undefined, which more would make of a mere byte.
    require_supported(multiplier >= 0 && multiplier <= 0x1p21, "RESCALE cannot multiply by {}", multiplier);
    const int shift =
        multiplier == 0 ? greatest_shift : std::min(30 - std::ilogb(multiplier), greatest_shift);
    shifts.push_back(shift);
    mantissas.push_back(std::min<std::int64_t>(std::llrint(std::ldexp(multiplier, shift)), INT32_MAX));
  }
  Builder& builder = *x.builder;
  return builder.add(
      Op::rescale,
      {x, constant_of(builder, DType::i32, mantissas), constant_of(builder, DType::i8, shifts),
       constant_of(builder, x.dtype, {zero_point}), constant_of(builder, to.dtype, {to.zero_point})},
      to.dtype, x.shape, signs);
}

Term look_up(const Term& x, const std::vector<double>& entries) {
  return x.builder->add(Op::table, {x, constant_like(x, {256}, entries)}, x.dtype, x.shape);
}

}  // namespace ulna::tosa
