// A sparse tensor is a tree with one level for each axis, then one for each axis that is cut into blocks, in
// the order of traversal. Its leaves are the stored elements.
#include "core/dtype.h"
#include "formats/tflite/tensors.h"

namespace ulna::tflite {
namespace {

struct Level {
  std::int64_t extent = 0;
  /// How far apart its children are in the dense tensor.
  std::int64_t stride = 0;
  bool is_sparse = false;
  /// Node n has the children `indices[segments[n]]` up to `indices[segments[n + 1]]`.
  Ints segments = {};
  Ints indices = {};
};

std::vector<Level> levels_of(const Shape& shape, const schema::Sparsity& sparsity) {
  const Ints order = numbers(sparsity.traversal_order());
  const Ints blocked_axes = numbers(sparsity.block_map());
  const std::int64_t count = shape.rank() + std::ssize(blocked_axes);
  require(count <= std::int64_t{2} * shape.rank() && length(sparsity.levels()) == count &&
              std::ranges::is_permutation(order, std::views::iota(std::int64_t{0}, count)),
          "the sparse traversal order {} does not suit {}", order, shape);

  const PerAxis strides = strides_of(shape);
  std::vector<Level> by_axis;
  by_axis.reserve(shape.rank() + blocked_axes.size());
  for (int axis = 0; axis < shape.rank(); ++axis) by_axis.push_back({shape[axis], strides[axis]});
  for (const std::int64_t blocked : blocked_axes) {
    const auto level = std::ranges::find(order, std::ssize(by_axis)) - order.begin();
    const std::int64_t size = item(sparsity.levels(), level, "sparse level").dense_size();
    Level& outer = by_axis[resolve_axis(blocked, shape.rank())];
    require(size > 0 && outer.extent % size == 0, "sparse blocks of {} do not divide {}", size, shape);
    outer.extent /= size;
    by_axis.push_back({size, std::exchange(outer.stride, outer.stride * size)});
  }

  std::vector<Level> levels;
  for (const std::int64_t axis : order) {
    const schema::Level& stated = item(sparsity.levels(), std::ssize(levels), "sparse level");
    Level& level = levels.emplace_back(by_axis[axis]);
    level.is_sparse = stated.is_sparse();
    level.segments = index_list(stated.segments_type(), stated.segments());
    level.indices = index_list(stated.indices_type(), stated.indices());
  }
  return levels;
}

/// Where the children of the nodes at `offsets` start in the dense tensor.
Ints descend(const Ints& offsets, const Level& level) {
  Ints children;
  if (level.is_sparse) {
    require(level.segments.size() == offsets.size() + 1 && std::ranges::is_sorted(level.segments) &&
                level.segments.front() == 0 && level.segments.back() == std::ssize(level.indices),
            "the sparse segments do not match their indices");
  }
  for (std::size_t node = 0; node < offsets.size(); ++node) {
    const std::int64_t end = level.is_sparse ? level.segments[node + 1] : level.extent;
    for (std::int64_t i = level.is_sparse ? level.segments[node] : 0; i < end; ++i) {
      const std::int64_t index = level.is_sparse ? level.indices[i] : i;
      require(index >= 0 && index < level.extent, "sparse index {} is not below {}", index, level.extent);
      children.push_back(offsets[node] + index * level.stride);
    }
  }
  return children;
}

}  // namespace

Ints index_list(schema::Indices kind, const void* table) {
  if (table == nullptr) return {};
  switch (kind) {
    case schema::Indices::Ints: return numbers(static_cast<const schema::Ints*>(table)->values());
    case schema::Indices::Shorts: return numbers(static_cast<const schema::Shorts*>(table)->values());
    case schema::Indices::Bytes: return numbers(static_cast<const schema::Bytes*>(table)->values());
    default: return {};
  }
}

Tensor densify(const TensorType& type, const schema::Sparsity& sparsity, std::span<const std::byte> stored) {
  require(type.shape.is_static(), "a sparse tensor cannot have shape {}", type.shape);
  const std::size_t size = size_of(type.dtype);
  Ints offsets{0};
  for (const Level& level : levels_of(type.shape, sparsity)) {
    require(level.is_sparse || std::ssize(offsets) * level.extent <= type.shape.elements(),
            "the sparse indices repeat");
    offsets = descend(offsets, level);
  }
  require(offsets.size() * size == stored.size(), "{} sparse elements cannot take {} bytes", offsets.size(),
          stored.size());
  Tensor dense(type);
  for (std::size_t i = 0; i < offsets.size(); ++i) {
    std::memcpy(&dense.mutable_bytes()[offsets[i] * size], &stored[i * size], size);
  }
  return dense;
}

}  // namespace ulna::tflite
