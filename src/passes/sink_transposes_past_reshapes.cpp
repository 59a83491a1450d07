#include "ops/reshape.h"
#include "passes/layouts.h"
#include "passes/passes.h"
#include "passes/patterns.h"

namespace ulna::passes {
namespace {

/// A prime that stands for one open dimension, so that the dimensions which contain it can be told.
constexpr std::int64_t open_factor = 1'000'003;

/// Axes of a reshape's operand and of its result that cover the same elements. None is a dimension of 1.
struct Group {
  Ints from;
  Ints to;
};

std::vector<Group> groups_of(const Shape& from, const Shape& to) {
  std::vector<Group> groups;
  std::int64_t covered_from = 1;
  std::int64_t covered_to = 1;
  for (int a = 0, b = 0; a < from.rank() || b < to.rank();) {
    const bool takes_from = b == to.rank() || (a < from.rank() && covered_from <= covered_to);
    const int axis = takes_from ? a++ : b++;
    const std::int64_t dim = (takes_from ? from : to)[axis];
    if (dim == 1) continue;
    if (covered_from == covered_to) groups.emplace_back();
    (takes_from ? groups.back().from : groups.back().to).push_back(axis);
    (takes_from ? covered_from : covered_to) *= dim;
  }
  return groups;
}

/// Gives both shapes numbers for their one open dimension. False if that cannot be done.
bool settle(Shape& from, Shape& to) {
  const auto open = std::ranges::count(from, any);
  const std::int64_t known = fixed_product(from);
  if (open > 1 || open != std::ranges::count(to, any) || known == 0 || known % open_factor == 0 ||
      known > 1LL << 40)
    return false;
  if (open == 0) return true;
  from[std::ranges::find(from, any) - from.begin()] = open_factor;
  std::int64_t& rest = to[std::ranges::find(to, any) - to.begin()] = 1;
  if (to.elements() == 0 || known % to.elements() != 0) return false;
  rest = from.elements() / to.elements();
  return true;
}

/// `axes` with those of the dimensions of 1 in front.
Ints with_unit_axes(Ints axes, const Shape& shape) {
  for (int axis = shape.rank(); axis-- > 0;) {
    if (shape[axis] == 1) axes.insert(axes.begin(), axis);
  }
  return axes;
}

}  // namespace

Refs sink_transposes_past_reshapes(Match& match) {
  const auto* transpose = made_by<ops::Transpose>(match.in[0]);
  const std::optional<Shape> target = transpose != nullptr ? plain_target(match.op, match.in) : std::nullopt;
  if (!target) return {};
  Ref source = match.in[0].operand(0);
  Shape from = match.in[0].shape();
  Shape to = *target;
  if (!source.shape().has_rank() || !comes_from_image(source) || !settle(from, to)) return {};

  std::vector<Group> groups = groups_of(from, to);
  for (Group& group : groups) {
    for (std::int64_t& axis : group.from) axis = transpose->permutation[axis];
  }
  std::ranges::sort(groups, {}, [](const Group& group) { return std::ranges::min(group.from); });
  Ints source_order;
  Ints order;
  for (const Group& group : groups) {
    source_order.insert(source_order.end(), group.from.begin(), group.from.end());
    order.insert(order.end(), group.to.begin(), group.to.end());
  }
  Ints usual = to.rank() > 2 ? channels_last_order(to.rank()) : Ints{};
  std::erase_if(usual, [&](std::int64_t axis) { return to[axis] == 1; });
  const bool stays_an_image = to.rank() > 2 && usual == order;
  order = stays_an_image ? channels_last_order(to.rank()) : with_unit_axes(order, to);

  if (!std::ranges::is_sorted(source_order)) {
    // A shuffle of channels takes a transpose of its own. That pays if the one that follows can cancel.
    if (!stays_an_image || std::ranges::is_sorted(inverse(order)) || std::ranges::is_sorted(usual)) return {};
    source = ops::transpose(source, with_unit_axes(source_order, source.shape()));
  }
  Ints dims;
  for (const std::int64_t axis : order) dims.push_back(to[axis] % open_factor == 0 ? -1 : to[axis]);
  return {ops::transpose(ops::reshape(source, dims), inverse(order))};
}

}  // namespace ulna::passes
