#include "ops/attention.h"

#include "ops/binary.h"
#include "ops/convert.h"
#include "ops/decoder_attention.h"
#include "ops/matmul.h"
#include "ops/reduce.h"

namespace ulna::ops {
namespace {

Shape with_last_two(const Shape& batch, std::int64_t rows, std::int64_t columns) {
  return {batch[0], batch[1], rows, columns};
}

Shape heads_of(const Shape& shape) { return sub_shape(shape, 0, 2); }

constexpr double infinity = std::numeric_limits<double>::infinity();

bool is_surely_finite(Ref x) {
  if (ir::made_by<Select>(x) != nullptr)
    return x.operand(1).scalar() > -infinity && x.operand(2).scalar() > -infinity;
  return x.is_constant() && std::ranges::count(read<double>(x.constant()), -infinity) == 0;
}

}  // namespace

Types Attention::infer(Inputs in) const {
  require_float(in[0]);
  for (const Ref operand : {in[1], in[2], in[3] ? in[3] : in[0]}) require_same_encoding(in[0], operand);
  const Shape q = with_rank(in[0].shape(), 4);
  const Shape k = with_rank(in[1].shape(), 4);
  const Shape v = with_rank(in[2].shape(), 4);
  Shape scores = with_last_two(broadcast(heads_of(q), heads_of(k)), q[2], k[2]);
  for (const Ref mask : {in[3], in[4]}) {
    if (mask) scores = with_rank(broadcast(scores, mask.shape()), 4);
  }
  require(!in[4] || (in[3] && in[4].dtype() == DType::boolean), "keep must be boolean, and come with a mask");
  require(may_equal(q[3], k[3]) && may_equal(scores[3], v[2]),
          "queries {}, keys {} and values {} do not match", q, k, v);
  return {with_shape(in[0], with_last_two(broadcast(heads_of(scores), heads_of(v)), scores[2], v[3]))};
}

void Attention::reference(Tensors in, Tensors out) const { DecoderAttention{*this}.reference(in, out); }

bool Attention::can_expand(Inputs in) const {
  if (!std::ranges::all_of(in, [](Ref operand) { return !operand || operand.shape().is_static(); }))
    return false;
  const Shape batch = heads_of(in[0].shape());
  const Shape scores = with_last_two(batch, in[0].shape()[2], in[1].shape()[2]);
  const auto suits = [&](Ref mask) {
    return !mask || (broadcast(scores, mask.shape()) == scores &&
                     (mask.rank() == 0 ? 1 : mask.shape()[-1]) == scores[3]);
  };
  return heads_of(in[1].shape()) != batch || heads_of(in[2].shape()) != batch || !suits(in[3]) ||
         !suits(in[4]);
}

Refs Attention::expand(Inputs in) const {
  Ref scores = multiply(matmul(in[0], in[1], {.transpose_b = true}), scalar_like(in[0], scale));
  if (in[4]) scores = select(in[4], scores, scalar_like(scores, 0));
  if (in[3]) scores = add(scores, in[3]);
  return {matmul(weights_of(scores), in[2])};
}

Ref Attention::weights_of(Ref scores) const {
  const Ref weights = emit(Softmax{}, {scores});
  if (!nan_weight) return weights;
  return select(compare(Relation::not_equal, weights, weights), scalar_like(weights, *nan_weight), weights);
}

Ref sees_a_key(Ref mask) {
  if (!mask || is_surely_finite(mask)) return {};
  const bool is_scalar = mask.shape() == Shape{};
  return compare(Relation::not_equal, is_scalar ? mask : reduce(ReduceFunction::max, mask, {-1}, true),
                 scalar_like(mask, -infinity));
}

Ref attention_or_zeros(const Attention& op, Ref q, Ref k, Ref v, Ref mask) {
  const Ref sees = sees_a_key(mask);
  if (!sees) return emit(op, {q, k, v, mask});
  return multiply(emit(op, {q, k, v, select(sees, mask, scalar_like(mask, 0))}), cast(sees, q.dtype()));
}

}  // namespace ulna::ops
