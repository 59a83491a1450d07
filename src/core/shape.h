// Working with shapes: open dimensions, axes, broadcasting and walking over indices.
#pragma once

#include <algorithm>
#include <vector>

#include "ulna/types.h"

namespace ulna {

using Ints = std::vector<std::int64_t>;
/// One number for each axis: an index, or strides counted in elements.
using PerAxis = std::array<std::int64_t, Shape::max_rank>;

/// False only if both dimensions are known and differ.
inline bool may_equal(std::int64_t a, std::int64_t b) { return a == any || b == any || a == b; }
bool may_equal(const Shape& a, const Shape& b);

/// `rank` open dimensions; unranked if `rank` is itself `any`.
Shape open_shape(std::int64_t rank);
/// `shape`, which must have this rank, or that many open dimensions if it is unranked.
Shape with_rank(const Shape& shape, int rank);
/// The dimensions from `first` up to `last`.
Shape sub_shape(const Shape& shape, int first, int last);
/// The most that is known of a shape that is either `a` or `b`.
Shape either(const Shape& a, const Shape& b);

/// `axis` counted from the front. Throws if there is no such axis.
int resolve_axis(std::int64_t axis, int rank);

/// The shape to which both stretch under NumPy's rules.
Shape broadcast(const Shape& a, const Shape& b);

PerAxis strides_of(const Shape& shape);
/// Strides, along the axes of `target`, that read `shape` as if it were broadcast.
PerAxis broadcast_strides(const Shape& shape, const PerAxis& own, const Shape& target);
inline PerAxis broadcast_strides(const Shape& shape, const Shape& target) {
  return broadcast_strides(shape, strides_of(shape), target);
}

/// A static shape seen as three dimensions: before an axis, along it and after it.
struct AxisSplit {
  std::int64_t outer;
  std::int64_t extent;
  std::int64_t inner;
};
AxisSplit split_at(const Shape& shape, std::int64_t axis);

inline std::int64_t offset_of(const PerAxis& index, const PerAxis& strides) {
  std::int64_t offset = 0;
  for (int axis = 0; axis < Shape::max_rank; ++axis) offset += index[axis] * strides[axis];
  return offset;
}

/// Calls `visit(index, position)` for each element in row-major order, `position` counting from 0.
template <typename Visit>
void for_each_index(const Shape& shape, const Visit& visit) {
  const std::int64_t count = shape.elements();
  const int last_axis = shape.rank() - 1;
  const std::int64_t* dims = shape.begin();
  PerAxis index{};
  for (std::int64_t position = 0; position < count; ++position) {
    visit(static_cast<const PerAxis&>(index), position);
    for (int axis = last_axis; axis >= 0 && ++index[axis] == dims[axis]; --axis) index[axis] = 0;
  }
}

}  // namespace ulna
