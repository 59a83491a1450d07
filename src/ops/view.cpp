#include "ops/view.h"

#include <cstring>
#include <numeric>

#include "ops/reshape.h"

namespace ulna::ops {
namespace {

/// The elements that a slice takes along one axis.
struct Run {
  std::int64_t first = 0;
  std::int64_t step = 1;
  std::int64_t count = 0;
};

Run run_of(std::int64_t extent, std::int64_t start, std::int64_t end, std::int64_t step) {
  require(step != 0, "a slice's step cannot be 0");
  if (extent == any || extent == 0) return {.count = extent};
  const std::int64_t before = step < 0 ? -1 : 0;
  const auto clip = [&](std::int64_t bound) {
    return std::clamp(bound < 0 ? bound + extent : bound, before, extent + before);
  };
  step = std::clamp(step, -extent, extent);
  const std::int64_t distance = step > 0 ? clip(end) - clip(start) : clip(start) - clip(end);
  return {clip(start), step, distance > 0 ? (distance - 1) / std::abs(step) + 1 : 0};
}

/// The axes that a slice with `count` bounds names.
Ints sliced_axes(const Tensor& axes, std::int64_t count) {
  Ints list = read<std::int64_t>(axes);
  for (std::int64_t axis = 0; !axes && axis < count; ++axis) list.push_back(axis);
  return list;
}

std::array<Run, Shape::max_rank> runs_of(const Shape& shape, Tensors in) {
  const Ints starts = read<std::int64_t>(in[1]);
  const Ints ends = read<std::int64_t>(in[2]);
  const Ints axes = sliced_axes(in[3], std::ssize(starts));
  const Ints steps = in[4] ? read<std::int64_t>(in[4]) : Ints(starts.size(), 1);
  require(ends.size() == starts.size() && axes.size() == starts.size() && steps.size() == starts.size(),
          "starts {}, ends {}, axes {} and steps {} differ in length", starts, ends, axes, steps);
  std::array<Run, Shape::max_rank> runs;
  for (int axis = 0; axis < shape.rank(); ++axis) runs[axis].count = shape[axis];
  for (std::size_t i = 0; i < axes.size(); ++i) {
    runs[resolve_axis(axes[i], shape.rank())] = run_of(shape[axes[i]], starts[i], ends[i], steps[i]);
  }
  return runs;
}

void copy_through(const auto& op, Tensors in, Tensors out) {
  copy_view(in[0], op.view({.strides = strides_of(in[0].shape())}, in[0].shape(), out[0].shape(), in),
            out[0]);
}

}  // namespace

void copy_view(const Tensor& from, const View& view, const Tensor& to) {
  const std::size_t size = size_of(to.dtype());
  const std::byte* source = from.bytes().data();
  std::byte* target = to.mutable_bytes().data();
  for_each_index(to.shape(), [&](const PerAxis& index, std::int64_t position) {
    std::memcpy(target + position * size, source + (view.offset + offset_of(index, view.strides)) * size,
                size);
  });
}

View Transpose::view(const View& x, const Shape& from, const Shape&, Tensors) const {
  View view{x.offset};
  for (int axis = 0; axis < from.rank(); ++axis) view.strides[axis] = x.strides[permutation[axis]];
  return view;
}

Types Transpose::infer(Inputs in) const {
  require_movable(in[0]);
  const Shape from = with_rank(in[0].shape(), static_cast<int>(permutation.size()));
  Shape shape;
  for (const std::int64_t axis : permutation) {
    require(axis >= 0 && axis < from.rank() && std::ranges::count(permutation, axis) == 1,
            "{} is not a permutation", permutation);
    shape.push_back(from[axis]);
  }
  return {with_shape(in[0], shape)};
}

void Transpose::reference(Tensors in, Tensors out) const { copy_through(*this, in, out); }

View Slice::view(const View& x, const Shape& from, const Shape&, Tensors in) const {
  const auto runs = runs_of(from, in);
  View view = x;
  for (int axis = 0; axis < from.rank(); ++axis) {
    view.offset += runs[axis].first * view.strides[axis];
    view.strides[axis] *= runs[axis].step;
  }
  return view;
}

Types Slice::infer(Inputs in) const {
  require_movable(in[0]);
  require(in[1] && in[2], "a slice needs starts and ends");
  Shape shape = in[0].shape();
  if (!shape.has_rank()) return {in[0].type()};
  std::array<Tensor, 5> bounds;
  bool known = true;
  for (std::size_t i = 1; i < bounds.size(); ++i) {
    if (!in[i]) continue;
    require(is_integer(in[i].dtype()), "a slice's bounds must be integers, not {}", in[i].type());
    bounds[i] = in[i].constant();
    known = known && bounds[i];
  }
  const std::int64_t count = in[1].shape().elements();
  if (known) {
    const auto runs = runs_of(shape, bounds);
    for (int axis = 0; axis < shape.rank(); ++axis) shape[axis] = runs[axis].count;
  } else if (in[3] ? in[3].is_constant() : count != any && count <= shape.rank()) {
    for (const std::int64_t axis : sliced_axes(bounds[3], count)) shape[axis] = any;
  } else {
    shape = open_shape(shape.rank());
  }
  return {with_shape(in[0], shape)};
}

void Slice::reference(Tensors in, Tensors out) const { copy_through(*this, in, out); }

View Broadcast::view(const View& x, const Shape& from, const Shape& to, Tensors) const {
  return {x.offset, broadcast_strides(from, x.strides, to)};
}

Types Broadcast::infer(Inputs in) const {
  require_movable(in[0]);
  const std::optional<Ints> dims = in[1].integers();
  if (dims)
    require(std::ranges::all_of(*dims, [](std::int64_t dim) { return dim >= 0; }), "{} is not a valid shape",
            *dims);
  return {with_shape(in[0], broadcast(in[0].shape(), dims ? Shape(*dims) : partly_known_shape(in[1])))};
}

void Broadcast::reference(Tensors in, Tensors out) const { copy_through(*this, in, out); }

Ref transpose(Ref x, const Ints& permutation) {
  const bool identity =
      x.shape().has_rank() && std::ranges::equal(permutation, std::views::iota(0, x.rank()));
  return identity ? x : emit(Transpose{permutation}, {x});
}

Ref move_axis(Ref x, std::int64_t from, std::int64_t to) {
  const int moved = resolve_axis(from, x.rank());
  Ints order(x.rank());
  std::iota(order.begin(), order.end(), 0);
  order.erase(order.begin() + moved);
  order.insert(order.begin() + resolve_axis(to, x.rank()), moved);
  return transpose(x, order);
}

Ref slice(Ref x, std::int64_t axis, std::int64_t start, std::int64_t end, std::int64_t step) {
  const auto list = [&](std::int64_t value) { return integer_list(x.graph(), {value}); };
  return emit(Slice{}, {x, list(start), list(end), list(axis), list(step)});
}

}  // namespace ulna::ops
