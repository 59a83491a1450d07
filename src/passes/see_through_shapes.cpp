// Exporters compute every reshape's target from the shapes of other tensors. Following each number to its
// source finds those that are fixed, and those that a reshape merely keeps.
#include <numeric>

#include "ops/assemble.h"
#include "ops/conv.h"
#include "ops/convert.h"
#include "ops/gather.h"
#include "ops/matmul.h"
#include "ops/normalize.h"
#include "ops/reduce.h"
#include "ops/reshape.h"
#include "ops/view.h"
#include "passes/passes.h"
#include "passes/patterns.h"

namespace ulna::passes {
namespace {

/// The dimension `number` of `tensor`, or without a tensor just that number.
struct Entry {
  Ref tensor;
  std::int64_t number;

  bool operator==(const Entry&) const = default;
};
using Entries = std::vector<Entry>;

/// The operand's dimension that an open one of a result is a copy of.
std::optional<Entry> earlier(const Entry& entry) {
  const Ref y = entry.tensor;
  const std::int64_t axis = entry.number;
  if (y.producer() == nullptr || !y.operand(0) || !y.operand(0).shape().has_rank()) return {};
  const ir::Op& op = y.producer()->op;
  const Entry same{y.operand(0), axis};
  if (const auto* transpose = op.as<ops::Transpose>())
    return Entry{y.operand(0), transpose->permutation[axis]};
  if (op.is<ops::Unary>() || op.is<ops::Clamp>() || op.is<ops::Cast>() || op.is<ops::Recode>() ||
      op.is<ops::Reinterpret>() || op.is<ops::Softmax>() || op.is<ops::Normalize>())
    return same;
  if (op.is<ops::Conv>() && axis == 0) return same;
  if (op.is<ops::MatMul>() && y.operand(1).rank() == 2 && axis < y.rank() - 1) return same;
  if (const auto* reshape = op.as<ops::Reshape>()) {
    const std::optional<Ints> dims = y.operand(1).integers();
    if (reshape->zero_keeps && dims && (*dims)[axis] == 0) return same;
  }
  if (op.is<ops::Binary>()) {
    const std::int64_t back = y.rank() - axis;
    for (const int side : {0, 1}) {
      const Ref other = y.operand(1 - side);
      if (back > other.rank() || other.shape()[-back] == 1)
        return Entry{y.operand(side), y.operand(side).rank() - back};
    }
  }
  return {};
}

Entry source_of(Ref tensor, std::int64_t axis) {
  if (tensor.shape()[axis] != any) return {{}, tensor.shape()[axis]};
  Entry entry{tensor, axis};
  while (const std::optional<Entry> next = earlier(entry)) entry = *next;
  return entry;
}

std::optional<Entries> entries_of(Ref list, int depth);

/// The entries of the integer list or scalar that a node makes.
std::optional<Entries> entries_of(const ir::Op& op, Inputs in, int depth) {
  Entries entries;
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
      const std::optional<Entries> part = entries_of(piece, depth);
      if (!part) return {};
      entries.insert(entries.end(), part->begin(), part->end());
    }
    return entries;
  }
  if (!op.is<ops::Gather>() && !op.is<ops::Slice>()) return {};
  const std::optional<Entries> all = entries_of(in[0], depth);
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

bool may_be_a_shape(const TensorType& type) {
  return (type.dtype == DType::i64 || type.dtype == DType::i32) && !type.quantization &&
         type.shape.is_static() && type.shape.rank() <= 1 && type.shape.elements() <= Shape::max_rank;
}

std::optional<Entries> entries_of(Ref list, int depth) {
  constexpr int deepest = 8;
  if (!may_be_a_shape(list.type()) || depth > deepest) return {};
  if (list.producer() != nullptr) return entries_of(list.producer()->op, operands_of(list), depth + 1);
  if (!list.is_constant()) return {};
  Entries entries;
  for (const std::int64_t number : read<std::int64_t>(list.constant())) {
    // A cast to i32 on the way could change a larger one.
    if (!std::in_range<std::int32_t>(number)) return {};
    entries.push_back({{}, number});
  }
  return entries;
}

/// PyTorch swaps the last two axes by merging the others, transposing, and parting them again.
Refs swap_in_place(Inputs in) {
  const auto* transpose = made_by<ops::Transpose>(in[0]);
  const Ref merged = transpose != nullptr ? in[0].operand(0) : Ref();
  if (made_by<ops::Reshape>(merged) == nullptr || transpose->permutation != Ints{0, 2, 1}) return {};
  const Ref x = merged.operand(0);
  const std::optional<Entries> inner = entries_of(merged.operand(1), 0);
  const std::optional<Entries> outer = entries_of(in[1], 0);
  if (!inner || !outer || !x.shape().has_rank() || x.rank() < 3 || std::ssize(*outer) != x.rank()) return {};
  Ints order(x.rank());
  std::iota(order.begin(), order.end(), 0);
  std::swap(order.end()[-1], order.end()[-2]);
  Entries dims;
  for (const std::int64_t axis : order) dims.push_back(source_of(x, axis));
  if (*inner != Entries{inner->front(), dims.end()[-1], dims.end()[-2]} || *outer != dims) return {};
  return {ops::transpose(x, order)};
}

Refs fix_target(const ops::Reshape& op, Inputs in) {
  const Ref x = in[0];
  const std::optional<Entries> target = entries_of(in[1], 0);
  if (!target || in[1].is_constant() || !x.shape().has_rank()) return {};
  Ints dims;
  for (const Entry& entry : *target) {
    const std::int64_t axis = std::ssize(dims);
    if (!entry.tensor && entry.number == 0 && !op.zero_keeps) return {};
    const bool is_kept = entry.tensor && axis < x.rank() && entry == source_of(x, axis);
    dims.push_back(is_kept ? 0 : entry.tensor ? -1 : entry.number);
  }
  if (std::ranges::count(dims, -1) > 1) return {};
  return {emit(ops::Reshape{.zero_keeps = true}, {x, ops::integer_list(x.graph(), dims)})};
}

}  // namespace

Refs see_through_shapes(Match& match) {
  const ir::Op& op = match.op;
  const bool is_shape = op.is<ops::ShapeOf>();
  if (!is_shape && !op.is<ops::Gather>() && !op.is<ops::Slice>()) {
    const auto* reshape = op.as<ops::Reshape>();
    if (reshape == nullptr) return {};
    const Refs swapped = swap_in_place(match.in);
    return swapped.empty() ? fix_target(*reshape, match.in) : swapped;
  }
  const TensorType type = op.infer(match.in).front();
  const std::optional<Entries> entries = may_be_a_shape(type) ? entries_of(op, match.in, 0) : std::nullopt;
  if (!entries || entries->empty()) return {};
  // Asking the sources instead leaves this tensor free to be fused away.
  if (is_shape && std::ranges::count(*entries, match.in[0], &Entry::tensor) > 0) return {};
  Refs pieces;
  for (const auto& [tensor, number] : *entries)
    pieces.push_back(tensor ? ops::shape_of(tensor, number, number + 1)
                            : ops::integer_list(match.in[0].graph(), {number}));
  return {ops::reshape_to(ops::cast(pieces.size() == 1 ? pieces[0] : ops::concat(pieces, 0), type.dtype),
                          type.shape)};
}

}  // namespace ulna::passes
