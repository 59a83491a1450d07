#include "passes/dimensions.h"

#include <numeric>
#include <set>

#include "ops/assemble.h"
#include "ops/binary.h"
#include "ops/blocks.h"
#include "ops/conv_transpose.h"
#include "ops/convert.h"
#include "ops/gather.h"
#include "ops/matmul.h"
#include "ops/normalize.h"
#include "ops/pool.h"
#include "ops/reduce.h"
#include "ops/reshape.h"
#include "ops/unary.h"
#include "ops/view.h"

namespace ulna::passes {
namespace {

/// The dimensions of `operands`, other than those of 1, that lie `back` axes from the end.
Dimensions aligned(const Refs& operands, std::int64_t back) {
  Dimensions dims;
  for (const Ref operand : operands) {
    if (back <= operand.rank() && operand.shape()[-back] != 1)
      dims.push_back({operand, operand.rank() - back});
  }
  return dims;
}

/// The axis of x that an axis of a Squeeze's or an Unsqueeze's result is; nothing if it is new, or not known.
std::optional<std::int64_t> axis_before_squeezing(Ref y, std::int64_t axis) {
  const std::optional<Ints> axes = y.operand(1) ? y.operand(1).integers() : std::nullopt;
  if (!axes || axes->empty()) return std::nullopt;
  const int wider_rank = std::max(y.rank(), y.operand(0).rank());
  const auto is_listed = ops::axis_flags(*axes, wider_rank);
  for (std::int64_t wide = 0, narrow = 0; wide < wider_rank; ++wide) {
    if (is_listed[wide]) continue;
    if (y.rank() == wider_rank ? wide == axis : narrow == axis) return y.rank() == wider_rank ? narrow : wide;
    ++narrow;
  }
  return std::nullopt;
}

/// The dimensions of a node's operands that broadcast to this one of its result. It is a copy if there is
/// just one, and there are none if it is computed in another way.
Dimensions operand_dimensions(const Dimension& dimension) {
  const auto& [y, axis] = dimension;
  if (y.producer() == nullptr || !y.operand(0) || !y.operand(0).shape().has_rank()) return {};
  const ir::Op& op = y.producer()->op;
  const Ref x = y.operand(0);
  const std::int64_t back = y.rank() - axis;
  if (const auto* transpose = op.as<ops::Transpose>()) return {{x, transpose->permutation[axis]}};
  if (op.is<ops::Binary>() || op.is<ops::Compare>() || op.is<ops::Select>())
    return aligned(operands_of(y), back);
  if (op.is<ops::MatMul>() && back > 2) return aligned({x, y.operand(1)}, back);
  if (op.is<ops::MatMul>() && back == 2) return aligned({x}, back);
  if (op.is<ops::Squeeze>() || op.is<ops::Unsqueeze>()) {
    const std::optional<std::int64_t> before = axis_before_squeezing(y, axis);
    return before ? Dimensions{{x, *before}} : Dimensions{};
  }
  if (const auto* gather = op.as<ops::Gather>(); gather != nullptr && gather->batch_axes == 0) {
    const int indexed = resolve_axis(gather->axis, x.rank());
    if (axis < indexed) return {{x, axis}};
    return {back < x.rank() - indexed ? Dimension{x, x.rank() - back}
                                      : Dimension{y.operand(1), axis - indexed}};
  }

  bool is_kept = op.is<ops::Unary>() || op.is<ops::Clamp>() || op.is<ops::Cast>() || op.is<ops::Recode>() ||
                 op.is<ops::Reinterpret>() || op.is<ops::Softmax>() || op.is<ops::Normalize>();
  if (op.is<ops::Conv>() || op.is<ops::ConvTranspose>() || op.is<ops::Pool>()) is_kept = axis == 0;
  if (op.is<ops::BlockMatMul>() || op.is<ops::BlockGather>()) is_kept = back > 1;
  if (const std::optional<Ints> axes =
          op.is<ops::Slice>() && y.operand(3) ? y.operand(3).integers() : std::nullopt)
    is_kept = !ops::axis_flags(*axes, y.rank())[axis];
  if (const auto* concat = op.as<ops::Concat>()) is_kept = axis != resolve_axis(concat->axis, y.rank());
  if (const auto* split = op.as<ops::Split>()) is_kept = axis != resolve_axis(split->axis, y.rank());
  if (const auto* reshape = op.as<ops::Reshape>()) {
    const std::optional<Ints> target = y.operand(1).integers();
    is_kept = reshape->zero_keeps && target && (*target)[axis] == 0;
  }
  return is_kept ? Dimensions{{x, axis}} : Dimensions{};
}

/// Orders the dimensions of later values first.
struct Later {
  bool operator()(const Dimension& a, const Dimension& b) const {
    return std::pair(a.tensor.id(), a.number) > std::pair(b.tensor.id(), b.number);
  }
};

std::optional<Dimensions> entries_of(Ref list, int depth);

/// The entries of the integer list or scalar that a node makes.
std::optional<Dimensions> entries_of(const ir::Op& op, Inputs in, int depth) {
  Dimensions entries;
  if (const auto* shape = op.as<ops::ShapeOf>()) {
    if (!in[0].shape().has_rank()) return {};
    const std::int64_t first = ops::ShapeOf{0, shape->first}.infer(in).front().shape[0];
    for (std::int64_t i = 0; i < shape->infer(in).front().shape[0]; ++i)
      entries.push_back(source_of(in[0], first + i));
    return entries;
  }
  if (const auto* cast = op.as<ops::Cast>())
    return cast->to == DType::i64 || cast->to == DType::i32 ? entries_of(in[0], depth) : std::nullopt;
  if (op.is<ops::Reshape>() || op.is<ops::Squeeze>() || op.is<ops::Unsqueeze>())
    return entries_of(in[0], depth);
  if (op.is<ops::Concat>()) {
    for (const Ref piece : in) {
      const std::optional<Dimensions> part = entries_of(piece, depth);
      if (!part) return {};
      entries.insert(entries.end(), part->begin(), part->end());
    }
    return entries;
  }
  if (!op.is<ops::Gather>() && !op.is<ops::Slice>()) return {};
  const std::optional<Dimensions> all = entries_of(in[0], depth);
  if (!all ||
      !std::ranges::all_of(in.subspan(1), [](Ref operand) { return !operand || operand.is_constant(); }))
    return {};
  // The operator itself says which entries it picks.
  Ints positions(all->size());
  std::iota(positions.begin(), positions.end(), 0);
  std::vector<Tensor> operands{Tensor(in[0].shape(), positions)};
  for (const Ref operand : in.subspan(1)) operands.push_back(operand ? operand.constant() : Tensor());
  const std::array picked{Tensor({DType::i64, op.infer(in).front().shape})};
  op.reference(operands, picked);
  for (const std::int64_t position : picked[0].values<std::int64_t>()) entries.push_back((*all)[position]);
  return entries;
}

std::optional<Dimensions> entries_of(Ref list, int depth) {
  constexpr int deepest = 8;
  if (!may_be_a_shape(list.type()) || depth > deepest) return {};
  if (list.producer() != nullptr) return entries_of(list.producer()->op, operands_of(list), depth + 1);
  if (!list.is_constant()) return {};
  Dimensions entries;
  for (const std::int64_t number : read<std::int64_t>(list.constant())) {
    // A cast to i32 on the way could change a larger one.
    if (!std::in_range<std::int32_t>(number)) return {};
    entries.push_back({{}, number});
  }
  return entries;
}

}  // namespace

Dimension source_of(Ref tensor, std::int64_t axis) {
  if (tensor.shape()[axis] != any) return {{}, tensor.shape()[axis]};
  Dimension source{tensor, axis};
  for (Dimensions next; (next = operand_dimensions(source)).size() == 1;) source = next.front();
  return source;
}

// Each side is held as a set of dimensions that broadcast to it. Replacing the latest one first makes the
// branches of a residual block meet where they parted.
bool are_equal(const Dimension& a, const Dimension& b) {
  if (!a.tensor || !b.tensor) return a == b;
  // This keeps the pass linear in the size of the graph. Giving up only loses a rewrite.
  constexpr int most_steps = 128;
  std::array<std::set<Dimension, Later>, 2> sides{{{a}, {b}}};
  for (int step = 0; step < most_steps; ++step) {
    if (sides[0] == sides[1]) return true;
    if (sides[0].empty() || sides[1].empty()) return false;
    const Dimension latest = std::min(*sides[0].begin(), *sides[1].begin(), Later());
    const Dimensions earlier = operand_dimensions(latest);
    if (earlier.empty() && !(sides[0].contains(latest) && sides[1].contains(latest))) return false;
    for (auto& side : sides) {
      if (side.erase(latest) != 0) side.insert(earlier.begin(), earlier.end());
    }
  }
  return false;
}

bool may_be_a_shape(const TensorType& type) {
  return (type.dtype == DType::i64 || type.dtype == DType::i32) && !type.quantization &&
         type.shape.is_static() && type.shape.rank() <= 1 && type.shape.elements() <= Shape::max_rank;
}

std::optional<Dimensions> dimensions_in(Ref list) { return entries_of(list, 0); }

std::optional<Dimensions> dimensions_in(const ir::Op& op, Inputs in) { return entries_of(op, in, 0); }

}  // namespace ulna::passes
