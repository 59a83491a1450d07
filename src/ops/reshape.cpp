#include "ops/reshape.h"

#include "core/copy_bytes.h"
#include "ops/assemble.h"
#include "ops/convert.h"

namespace ulna::ops {
namespace {

/// The product of the dimensions that are not 0, or `any`.
std::int64_t nonzero_product(Shape shape) {
  for (int axis = 0; shape.has_rank() && axis < shape.rank(); ++axis) shape[axis] += shape[axis] == 0 ? 1 : 0;
  return shape.elements();
}

Shape reshaped(const Shape& from, const Ints& dims, bool zero_keeps) {
  Shape shape;
  // A kept dimension cancels on both sides, so the rest can be worked out even if it is open.
  Shape rest_of_source = from;
  Shape rest_of_target;
  std::optional<int> remaining;
  for (int axis = 0; axis < std::ssize(dims); ++axis) {
    std::int64_t dim = dims[axis];
    require(dim >= 0 || (dim == -1 && !remaining), "{} is not a valid shape", dims);
    if (dim == -1) {
      remaining = axis;
    } else if (dim == 0 && zero_keeps) {
      dim = from.has_rank() ? std::exchange(rest_of_source[axis], 1) : any;
    } else {
      rest_of_target.push_back(dim);
    }
    shape.push_back(dim);
  }
  // Beside a 0 any size would fit. ONNX Runtime then takes the one that fits the other dimensions.
  const std::int64_t available =
      rest_of_target.elements() == 0 ? nonzero_product(rest_of_source) : rest_of_source.elements();
  if (remaining && available != any) {
    const std::int64_t taken = nonzero_product(rest_of_target);
    require(available % taken == 0, "{} cannot be reshaped to {}", from, dims);
    shape[*remaining] = available / taken;
  }
  require(may_equal(from.elements(), shape.elements()), "{} cannot be reshaped to {}", from, dims);
  return shape;
}

Shape dims_between(const Shape& shape, std::int64_t first, std::int64_t last) {
  const std::int64_t rank = shape.rank();
  const auto clip = [&](std::int64_t axis) {
    return static_cast<int>(std::clamp<std::int64_t>(axis < 0 ? axis + rank : axis, 0, rank));
  };
  return sub_shape(shape, clip(first), clip(last));
}

}  // namespace

Shape partly_known_shape(Ref list) {
  Shape shape = open_shape(list.shape().elements());
  if (!shape.has_rank() || list.rank() != 1 || list.quantization()) return shape;
  const auto holds_dimensions = [](Ref x) { return x.dtype() == DType::i64 || x.dtype() == DType::i32; };
  if (!holds_dimensions(list)) return shape;
  if (ir::made_by<Cast>(list) != nullptr && holds_dimensions(list.operand(0))) list = list.operand(0);

  const bool is_joined = ir::made_by<Concat>(list) != nullptr;
  int axis = 0;
  for (std::size_t i = 0; axis < shape.rank(); ++i) {
    const Ref piece = is_joined ? list.operand(i) : list;
    Ints known = piece.integers().value_or(Ints(piece.shape().elements(), any));
    if (const auto* of = ir::made_by<ShapeOf>(piece)) {
      const Shape dims = dims_between(piece.operand(0).shape(), of->first, of->last);
      known.assign(dims.begin(), dims.end());
    }
    for (const std::int64_t dim : known)
      shape[axis++] = dim > 0 && std::in_range<std::int32_t>(dim) ? dim : any;
  }
  return shape;
}

std::array<bool, Shape::max_rank> axis_flags(const Ints& axes, int rank) {
  std::array<bool, Shape::max_rank> flags{};
  for (const std::int64_t axis : axes) flags[resolve_axis(axis, rank)] = true;
  return flags;
}

Types Reshape::infer(Inputs in) const {
  require_movable(in[0]);
  const std::optional<Ints> dims = in[1].integers();
  return {with_shape(in[0], dims ? reshaped(in[0].shape(), *dims, zero_keeps) : partly_known_shape(in[1]))};
}

void Reshape::reference(Tensors in, Tensors out) const {
  copy_bytes(in[0].bytes(), out[0].mutable_bytes().data());
}

Types Squeeze::infer(Inputs in) const {
  const Shape& from = in[0].shape();
  const std::optional<Ints> axes = in[1] ? in[1].integers() : std::nullopt;
  if (!from.has_rank() || (in[1] ? !axes : !from.is_static())) return {with_shape(in[0], Shape::unranked())};
  const auto named = axis_flags(axes.value_or(Ints{}), from.rank());
  Shape shape;
  for (int axis = 0; axis < from.rank(); ++axis) {
    require(!named[axis] || may_equal(from[axis], 1), "axis {} of {} is not 1", axis, from);
    if (axes ? !named[axis] : from[axis] != 1) shape.push_back(from[axis]);
  }
  return {with_shape(in[0], shape)};
}

Refs Squeeze::expand(Inputs in) const { return {reshape_to(in[0], infer(in)[0].shape)}; }

Types Unsqueeze::infer(Inputs in) const {
  const Shape& from = in[0].shape();
  const std::int64_t added = in[1].shape().elements();
  if (!from.has_rank() || added == any) return {with_shape(in[0], Shape::unranked())};
  Shape shape = open_shape(from.rank() + added);
  if (const std::optional<Ints> axes = in[1].integers()) {
    const auto inserted = axis_flags(*axes, shape.rank());
    require(std::ranges::count(inserted, true) == added, "the axes {} repeat", *axes);
    for (int axis = 0, next = 0; axis < shape.rank(); ++axis) shape[axis] = inserted[axis] ? 1 : from[next++];
  }
  return {with_shape(in[0], shape)};
}

Refs Unsqueeze::expand(Inputs in) const { return {reshape_to(in[0], infer(in)[0].shape)}; }

Types ShapeOf::infer(Inputs in) const {
  return {{DType::i64, {in[0].shape().has_rank() ? dims_between(in[0].shape(), first, last).rank() : any}}};
}

bool ShapeOf::can_expand(Inputs in) const {
  return in[0].shape().has_rank() && dims_between(in[0].shape(), first, last).is_static();
}

Refs ShapeOf::expand(Inputs in) const {
  const Shape dims = dims_between(in[0].shape(), first, last);
  return {integer_list(in[0].graph(), Ints(dims.begin(), dims.end()))};
}

Ref reshape(Ref x, const Ints& dims) {
  if (x.shape().is_static() && std::ranges::equal(x.shape(), dims)) return x;
  if (x.is_constant() && x.quantization().scales().size() <= 1) {
    return x.graph().constant(x.constant().view_as(with_shape(x, reshaped(x.shape(), dims, false))));
  }
  return emit(Reshape{}, {x, integer_list(x.graph(), dims)});
}

namespace {

/// Expands at once where the result is a constant, so that readers can see it.
template <typename T>
Ref add_or_fold(const T& op, const Refs& in, bool constant) {
  return constant ? op.expand(in).front() : emit(op, in);
}

}  // namespace

Ref squeeze(Ref x, const Ints& axes) {
  return add_or_fold(Squeeze{}, {x, integer_list(x.graph(), axes)}, x.is_constant());
}

Ref unsqueeze(Ref x, const Ints& axes) {
  return add_or_fold(Unsqueeze{}, {x, integer_list(x.graph(), axes)}, x.is_constant());
}

Ref shape_of(Ref x, std::int64_t first, std::int64_t last) {
  const ShapeOf op{first, last};
  return add_or_fold(op, {x}, op.can_expand({&x, 1}));
}

Ref dimension(Ref x, std::int64_t axis) { return shape_of(x, axis, axis == -1 ? Shape::max_rank : axis + 1); }

Ref lay_along(Ref list, std::int64_t axis, int rank) {
  Ints dims(rank - resolve_axis(axis, rank), 1);
  dims.front() = -1;
  return reshape(list, dims);
}

}  // namespace ulna::ops
