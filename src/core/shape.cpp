#include "core/shape.h"

#include "core/error.h"

namespace ulna {

bool may_equal(const Shape& a, const Shape& b) {
  return !a.has_rank() || !b.has_rank() ||
         std::ranges::equal(a, b, [](std::int64_t x, std::int64_t y) { return may_equal(x, y); });
}

Shape open_shape(std::int64_t rank) {
  if (rank == any) return Shape::unranked();
  Shape shape;
  for (std::int64_t axis = 0; axis < rank; ++axis) shape.push_back(any);
  return shape;
}

Shape with_rank(const Shape& shape, int rank) {
  if (!shape.has_rank()) return open_shape(rank);
  require(shape.rank() == rank, "expected {} dimensions, but the shape is {}", rank, shape);
  return shape;
}

Shape sub_shape(const Shape& shape, int first, int last) {
  Shape part;
  for (int axis = first; axis < last; ++axis) part.push_back(shape[axis]);
  return part;
}

Shape either(const Shape& a, const Shape& b) {
  if (!a.has_rank() || !b.has_rank() || a.rank() != b.rank()) return Shape::unranked();
  Shape shape;
  for (int axis = 0; axis < a.rank(); ++axis) shape.push_back(a[axis] == b[axis] ? a[axis] : any);
  return shape;
}

int resolve_axis(std::int64_t axis, int rank) {
  require(axis >= -rank && axis < rank, "axis {} is out of range for {} dimensions", axis, rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

Shape broadcast(const Shape& a, const Shape& b) {
  if (!a.has_rank() || !b.has_rank()) return Shape::unranked();
  Shape shape;
  for (int back = std::max(a.rank(), b.rank()); back > 0; --back) {
    const std::int64_t x = back <= a.rank() ? a[-back] : 1;
    const std::int64_t y = back <= b.rank() ? b[-back] : 1;
    require(x == 1 || y == 1 || may_equal(x, y), "shapes {} and {} do not broadcast", a, b);
    shape.push_back(x == 1 || (x == any && y != 1) ? y : x);
  }
  return shape;
}

PerAxis strides_of(const Shape& shape) {
  PerAxis strides{};
  std::int64_t stride = 1;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    strides[axis] = stride;
    stride *= shape[axis];
  }
  return strides;
}

PerAxis broadcast_strides(const Shape& shape, const PerAxis& own, const Shape& target) {
  const int skipped = target.rank() - shape.rank();
  PerAxis strides{};
  for (int axis = 0; axis < shape.rank(); ++axis) strides[skipped + axis] = shape[axis] == 1 ? 0 : own[axis];
  return strides;
}

AxisSplit split_at(const Shape& shape, std::int64_t axis) {
  const int at = resolve_axis(axis, shape.rank());
  return {sub_shape(shape, 0, at).elements(), shape[at], sub_shape(shape, at + 1, shape.rank()).elements()};
}

}  // namespace ulna
