#include "ops/batch_blocks.h"

#include "core/arithmetic.h"
#include "ops/assemble.h"
#include "ops/reshape.h"
#include "ops/view.h"

namespace ulna::ops {
namespace {

/// The block size and the amounts along one spatial axis.
struct Blocking {
  std::int64_t size;
  std::int64_t before;
  std::int64_t after;
};

/// Empty if they are not known yet.
std::vector<Blocking> blockings_of(Inputs in) {
  const std::optional<Ints> sizes = in[1].integers();
  const std::optional<Ints> amounts = in[2].integers();
  if (!sizes || !amounts || !in[0].shape().has_rank()) return {};
  require(!sizes->empty() && std::ssize(*sizes) < in[0].rank() && amounts->size() == 2 * sizes->size() &&
              std::ranges::min(*sizes) > 0 && std::ranges::min(*amounts) >= 0,
          "blocks {} and amounts {} do not suit {}", *sizes, *amounts, in[0].shape());
  std::vector<Blocking> blockings;
  blockings.reserve(sizes->size());
  for (std::size_t i = 0; i < sizes->size(); ++i) {
    blockings.push_back({(*sizes)[i], (*amounts)[2 * i], (*amounts)[2 * i + 1]});
  }
  return blockings;
}

/// The result's shape: `move(batch, extent, blocking)` changes both for one spatial axis.
Types moved_type(Inputs in, const auto& move) {
  require_movable(in[0]);
  Shape shape = in[0].shape();
  const std::vector<Blocking> blockings = blockings_of(in);
  if (blockings.empty() && shape.has_rank()) shape = open_shape(shape.rank());
  for (int i = 0; i < std::ssize(blockings); ++i) move(shape[0], shape[1 + i], blockings[i]);
  return {with_shape(in[0], shape)};
}

/// The dimensions of x in the split form [batch, blocks, size, blocks, size..., rest], and the order of its
/// axes that puts the sizes first.
struct SplitForm {
  Ints dims;
  Ints order;

  SplitForm(const Shape& spatial, std::span<const Blocking> blockings) : dims{spatial[0]} {
    const int count = static_cast<int>(blockings.size());
    for (int i = 0; i < count; ++i) {
      dims.insert(dims.end(), {spatial[1 + i] / blockings[i].size, blockings[i].size});
      order.push_back(2 + 2 * i);
    }
    dims.push_back(sub_shape(spatial, 1 + count, spatial.rank()).elements());
    order.push_back(0);
    for (int i = 0; i <= count; ++i) order.push_back(1 + 2 * i);
  }
};

Ref pad_spatial_axes(Ref x, std::span<const Blocking> blockings) {
  Ints amounts(2 * static_cast<std::size_t>(x.rank()));
  for (std::size_t i = 0; i < blockings.size(); ++i) {
    amounts[1 + i] = blockings[i].before;
    amounts[1 + i + x.rank()] = blockings[i].after;
  }
  return emit(Pad{}, {x, integer_list(x.graph(), amounts)});
}

}  // namespace

Types SpaceToBatch::infer(Inputs in) const {
  return moved_type(in, [&](std::int64_t& batch, std::int64_t& extent, const Blocking& blocking) {
    if (batch != any) batch = checked_product(batch, blocking.size);
    if (extent == any) return;
    extent = checked_sum(extent, checked_sum(blocking.before, blocking.after));
    require(extent % blocking.size == 0, "blocks of {} do not divide {}", blocking.size, extent);
    extent /= blocking.size;
  });
}

Refs SpaceToBatch::expand(Inputs in) const {
  const std::vector<Blocking> blockings = blockings_of(in);
  const Ref padded = pad_spatial_axes(in[0], blockings);
  const SplitForm split(padded.shape(), blockings);
  return {reshape_to(transpose(reshape(padded, split.dims), split.order), infer(in)[0].shape)};
}

Types BatchToSpace::infer(Inputs in) const {
  return moved_type(in, [&](std::int64_t& batch, std::int64_t& extent, const Blocking& blocking) {
    require(batch == any || batch % blocking.size == 0, "the batch of {} does not fill blocks",
            in[0].shape());
    if (batch != any) batch /= blocking.size;
    if (extent == any) return;
    extent = checked_product(extent, blocking.size) - checked_sum(blocking.before, blocking.after);
    require(extent >= 0, "the crops {} and {} leave less than nothing", blocking.before, blocking.after);
  });
}

Refs BatchToSpace::expand(Inputs in) const {
  const std::vector<Blocking> blockings = blockings_of(in);
  Shape woven = infer(in)[0].shape;
  for (int i = 0; i < std::ssize(blockings); ++i) woven[1 + i] += blockings[i].before + blockings[i].after;
  const SplitForm split(woven, blockings);
  Ints dims;
  Ints inverse(split.order.size());
  for (const std::int64_t axis : split.order) {
    inverse[axis] = std::ssize(dims);
    dims.push_back(split.dims[axis]);
  }
  Ref result = reshape_to(transpose(reshape(in[0], dims), inverse), woven);
  for (int i = 0; i < std::ssize(blockings); ++i) {
    result = slice(result, 1 + i, blockings[i].before, woven[1 + i] - blockings[i].after);
  }
  return {result};
}

}  // namespace ulna::ops
