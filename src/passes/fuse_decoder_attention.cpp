// Lets attention read a KV cache and its new rows where they lie, and share heads rather than repeat them.
// The joined cache is still made if it is also an output.
#include "ops/assemble.h"
#include "ops/assume.h"
#include "ops/gather.h"
#include "ops/repeated_attention.h"
#include "ops/reshape.h"
#include "ops/view.h"
#include "ops/write_cache.h"
#include "passes/passes.h"

namespace ulna::passes {
namespace {

using Operand = ops::DecoderAttention::Operand;

bool has_rank(Ref x, int rank) { return x.shape().has_rank() && x.rank() == rank; }

/// The tensor after each step of RepeatedAttention; nothing if `repeated` is made in another way.
Refs repeating_steps(Ref repeated) {
  Ref merged = repeated;
  while (made_by<ops::Assume>(merged) != nullptr) merged = merged.operand(1);
  const Ref wide = merged.operand(0);
  if (made_by<ops::Reshape>(merged) == nullptr || made_by<ops::Broadcast>(wide) == nullptr) return {};
  const Ref lifted = wide.operand(0);
  const Ref x = lifted.operand(0);
  if (!x || !has_rank(x, 4) || !has_rank(lifted, 5)) return {};
  const Shape& shape = x.shape();
  const bool gains_an_axis =
      made_by<ops::Unsqueeze>(lifted) != nullptr
          ? lifted.operand(1).integers() == Ints{2} || lifted.operand(1).integers() == Ints{-3}
          : made_by<ops::Reshape>(lifted) != nullptr && shape.is_static() &&
                lifted.shape() == Shape{shape[0], shape[1], 1, shape[2], shape[3]};
  return gains_an_axis ? Refs{lifted, wide, repeated} : Refs{};
}

/// How often a Gather repeats each head; 0 if `repeated` is made in another way.
std::int64_t gathered_repeats(Ref repeated) {
  const auto* gather = made_by<ops::Gather>(repeated);
  if (gather == nullptr || gather->axis != 1 || gather->batch_axes != 0 || !has_rank(repeated.operand(0), 4))
    return 0;
  const Ints indices = repeated.operand(1).integers().value_or(Ints{});
  const std::int64_t heads = repeated.operand(0).shape()[1];
  if (indices.empty() || heads <= 0 || std::ssize(indices) % heads != 0) return 0;
  const std::int64_t group = std::ssize(indices) / heads;
  for (std::int64_t i = 0; i < std::ssize(indices); ++i) {
    if (indices[i] != i / group) return 0;
  }
  return group;
}

bool is_joined_cache(Ref x) {
  const auto* concat = made_by<ops::Concat>(x);
  return concat != nullptr && operands_of(x).size() == 2 && has_rank(x, 4) &&
         resolve_axis(concat->axis, 4) == 2;
}

bool is_overwritten_cache(Ref x) {
  const auto* write = made_by<ops::WriteCache>(x);
  return write != nullptr && !x.operand(3) && has_rank(x, 4) && resolve_axis(write->axis, 4) == 2;
}

bool try_fusing_cache(ops::DecoderAttention& op, Refs& operands) {
  const Ref k = operands[Operand::keys];
  const Ref v = operands[Operand::values];
  if (operands[Operand::past_keys]) return false;
  if (is_overwritten_cache(k) && is_overwritten_cache(v) && k.operand(2) == v.operand(2)) {
    op.overwrites = true;
    operands[Operand::starts] = k.operand(2);
  } else if (!is_joined_cache(k) || !is_joined_cache(v) || operands[Operand::lengths]) {
    return false;
  }
  std::tie(operands[Operand::past_keys], operands[Operand::keys]) = std::pair(k.operand(0), k.operand(1));
  std::tie(operands[Operand::past_values], operands[Operand::values]) = std::pair(v.operand(0), v.operand(1));
  return true;
}

}  // namespace

Refs fuse_decoder_attention(Match& match) {
  const auto* plain = match.op.as<ops::Attention>();
  const auto* fused = match.op.as<ops::DecoderAttention>();
  if (plain == nullptr && fused == nullptr) return {};
  ops::DecoderAttention op = plain != nullptr ? ops::DecoderAttention{*plain} : *fused;
  Refs operands(match.in.begin(), match.in.end());
  operands.resize(Operand::operand_count);
  if (plain == nullptr) return try_fusing_cache(op, operands) ? Refs{emit(op, operands)} : Refs{};

  Ref& k = operands[Operand::keys];
  Ref& v = operands[Operand::values];
  const std::array steps{repeating_steps(k), repeating_steps(v)};
  if (!steps[0].empty() && !steps[1].empty()) {
    std::tie(k, v) = std::pair(steps[0].front().operand(0), steps[1].front().operand(0));
    try_fusing_cache(op, operands);
    for (const Refs& each : steps) operands.insert(operands.end(), each.begin(), each.end());
    return {emit(ops::RepeatedAttention{op}, operands)};
  }
  if (const std::int64_t group = gathered_repeats(k); group > 1 && group == gathered_repeats(v)) {
    op.group = group;
    std::tie(k, v) = std::pair(k.operand(0), v.operand(0));
  }
  return try_fusing_cache(op, operands) || op.group > 1 ? Refs{emit(op, operands)} : Refs{};
}

}  // namespace ulna::passes
