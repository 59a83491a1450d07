#include "ops/decoder_attention.h"

#include <cmath>
#include <numeric>

#include "core/arithmetic.h"
#include "core/portable_math.h"
#include "ops/assemble.h"
#include "ops/binary.h"
#include "ops/convert.h"
#include "ops/gather.h"
#include "ops/generate.h"
#include "ops/matmul.h"
#include "ops/reduce.h"
#include "ops/reshape.h"
#include "ops/unary.h"
#include "ops/view.h"
#include "ops/write_cache.h"

namespace ulna::ops {
namespace {

using enum DecoderAttention::Operand;

constexpr double hidden_score = -std::numeric_limits<double>::infinity();

/// Whether the number of keys is data.
bool is_ragged(const DecoderAttention& op, Inputs in) {
  return in[lengths] || (in[starts] && !op.overwrites);
}

/// The shape of all the keys or values, with a head for each of the queries'.
Shape joined_shape(const DecoderAttention& op, Inputs in, DecoderAttention::Operand own,
                   DecoderAttention::Operand past) {
  require_same_encoding(in[queries], in[own]);
  Shape shape = with_rank(in[own].shape(), 4);
  if (in[past]) {
    const Refs pieces{in[past], in[own]};
    shape = with_rank(Concat{2}.infer(pieces).front().shape, 4);
    if (op.overwrites) shape[2] = with_rank(in[past].shape(), 4)[2];
  }
  if (shape[1] != any) shape[1] = checked_product(shape[1], op.group);
  if (is_ragged(op, in)) shape[2] = any;
  return shape;
}

/// The operands that Attention would have, as inputs of `scratch`.
Refs stand_ins(const DecoderAttention& op, Inputs in, ir::Graph& scratch) {
  const auto like = [&](Ref operand) { return operand ? scratch.input({}, operand.type()) : Ref(); };
  return {like(in[queries]), scratch.input({}, with_shape(in[keys], joined_shape(op, in, keys, past_keys))),
          scratch.input({}, with_shape(in[values], joined_shape(op, in, values, past_values))),
          like(in[mask]), like(in[keep])};
}

Ref joined(const DecoderAttention& op, Inputs in, DecoderAttention::Operand own,
           DecoderAttention::Operand past) {
  Ref all = in[own];
  if (in[starts]) {
    const Ref room = op.overwrites ? Ref() : add(dimension(in[past], 2), dimension(in[own], 2));
    all = emit(WriteCache{}, {in[past], in[own], in[starts], room});
  } else if (in[past]) {
    all = concat({in[past], in[own]}, 2);
  }
  if (op.group == 1) return all;
  const Ref group = integer_list(all.graph(), {op.group});
  return gather(all, divide(iota(multiply(dimension(all, 1), group)), group), 1);
}

/// How many keys each sequence has, for a node in which that is data.
Ref ends_of(const DecoderAttention& op, Inputs in, Ref count) {
  const Ref all = in[starts] && !op.overwrites ? add(in[starts], dimension(in[keys], 2)) : count;
  return in[lengths] ? binary(BinaryFunction::minimum, all, in[lengths]) : all;
}

/// For each query and each of `count` keys, whether the query sees it. It is absent if all do.
Ref visibility(const DecoderAttention& op, Inputs in, Ref count) {
  const Ref key = iota(count);
  Ref visible;
  const auto also = [&](Relation relation, Ref bound) {
    const Ref holds = compare(relation, key, bound);
    visible = visible ? binary(BinaryFunction::bit_and, visible, holds) : holds;
  };
  if (is_ragged(op, in)) also(Relation::less, lay_along(ends_of(op, in, count), 0, 4));
  if (!in[positions]) return visible;
  const Ref own = add(lay_along(in[positions], 0, 4), lay_along(iota(dimension(in[queries], 2)), 2, 4));
  also(Relation::less_equal, own);
  if (op.window > 0) also(Relation::greater, subtract(own, integer_list(key.graph(), {op.window})));
  return visible;
}

/// A mask with a column for each of `count` keys. It is an error if it lacks one that a sequence has.
Ref with_columns(Ref mask, Ref count, Ref ends) {
  const Ref key = iota(count);
  const Ref is_in_use = compare(Relation::less, key, reduce(ReduceFunction::max, ends, {0}));
  return gather(mask, select(is_in_use, key, scalar_like(key, 0)), -1);
}

}  // namespace

DecoderAttention::Sequence DecoderAttention::sequence(
    std::int64_t past, std::int64_t count, std::int64_t columns,
    FunctionRef<std::optional<std::int64_t>(Operand)> number) const {
  past = std::min(past, number(held).value_or(past));
  const std::int64_t start = number(starts).value_or(past);
  WriteCache::check_start(start, count, past, overwrites ? past : past + count);
  const std::int64_t all = overwrites ? past : start + count;
  const std::int64_t length = std::clamp<std::int64_t>(number(lengths).value_or(all), 0, all);
  require_argument(columns >= length, "a mask of {} columns does not cover {} keys", columns, length);
  // This bound keeps sums of positions from overflowing, and changes no result.
  constexpr std::int64_t far = std::int64_t{1} << 61;
  const std::optional<std::int64_t> position = number(positions);
  return {start, start + count, length,
          position ? std::optional(std::clamp(*position, -far, far)) : position};
}

std::pair<std::int64_t, std::int64_t> DecoderAttention::visible_keys(const Sequence& sequence,
                                                                     std::int64_t query) const {
  if (!sequence.position) return {0, sequence.length};
  const std::int64_t next = *sequence.position + query + 1;
  const std::int64_t end = std::clamp<std::int64_t>(next, 0, sequence.length);
  return {window > 0 && next > window ? std::min(next - window, end) : 0, end};
}

Types DecoderAttention::infer(Inputs in) const {
  require(group > 0 && window >= 0, "attention cannot have groups of {} and a window of {}", group, window);
  require(static_cast<bool>(in[past_keys]) == static_cast<bool>(in[past_values]) &&
              (in[past_keys] || !in[starts]) && (in[starts] || (!in[held] && !overwrites)) &&
              (in[positions] || window == 0),
          "the operands of the KV cache do not go together");
  ir::Graph scratch;
  const Types types = plain.infer(stand_ins(*this, in, scratch));
  const Shape& result = types.front().shape;
  if (is_ragged(*this, in)) {
    for (const auto& [a, b] : {std::pair(keys, values), std::pair(past_keys, past_values)}) {
      require(!in[a] || may_equal(with_rank(in[a].shape(), 4)[2], with_rank(in[b].shape(), 4)[2]),
              "there are not as many keys as values");
    }
  }
  for (const Operand operand : {starts, lengths, positions, held}) {
    const Shape wanted{operand == held ? 1 : result[0]};
    require(!in[operand] || (in[operand].dtype() == DType::i64 && may_equal(in[operand].shape(), wanted)),
            "positions and lengths must be i64{}", wanted);
  }
  if (in[sinks]) {
    require_same_encoding(in[queries], in[sinks]);
    require(may_equal(in[sinks].shape(), {result[1]}), "the sinks {} do not suit {} heads", in[sinks].shape(),
            result[1]);
  }
  return types;
}

void DecoderAttention::reference(Tensors in, Tensors out) const {
  std::array<std::vector<double>, operand_count> reals;
  for (const Operand operand : {queries, keys, values, mask, keep, past_keys, past_values, sinks})
    reals[operand] = read<double>(in[operand]);
  const Shape& shape = in[queries].shape();
  const std::int64_t size = shape[3];
  const std::int64_t value_size = in[values].shape()[3];
  const std::int64_t count = in[keys].shape()[2];
  const std::int64_t past = in[past_keys] ? in[past_keys].shape()[2] : 0;
  const bool has_columns = in[mask] && in[mask].shape().rank() > 0 && (in[starts] || in[lengths]);
  const std::int64_t columns = has_columns ? in[mask].shape()[-1] : past + count;
  const PerAxis mask_strides = in[mask] ? broadcast_strides(in[mask].shape(), shape) : PerAxis{};
  const PerAxis keep_strides = in[keep] ? broadcast_strides(in[keep].shape(), shape) : PerAxis{};
  std::vector<double> results(out[0].shape().elements());
  std::vector<double> scores(past + count);
  for_each_index(sub_shape(shape, 0, 3), [&](const PerAxis& at, std::int64_t row) {
    const Sequence own = sequence(past, count, columns, [&](Operand operand) -> std::optional<std::int64_t> {
      return in[operand] ? std::optional(read<std::int64_t>(in[operand])[operand == held ? 0 : at[0]])
                         : std::nullopt;
    });
    const auto [first, end] = visible_keys(own, at[2]);
    const std::int64_t head = row / shape[2] / group;
    const auto row_of = [&](Operand fresh, Operand old, std::int64_t key, std::int64_t width) {
      return key >= own.start && key < own.end
                 ? reals[fresh].data() + (head * count + key - own.start) * width
                 : reals[old].data() + (head * past + key) * width;
    };
    const double* query = reals[queries].data() + row * size;
    const double sink = in[sinks] ? reals[sinks][at[1]] : hidden_score;
    double greatest = sink;
    for (std::int64_t key = first; key < end; ++key) {
      double& score = scores[key];
      score = plain.scale * std::inner_product(query, query + size, row_of(keys, past_keys, key, size), 0.0);
      if (softcap != 0) score = softcap * std::tanh(score / softcap);
      if (in[keep] && reals[keep][offset_of(at, keep_strides) + key * keep_strides[3]] == 0) score = 0;
      if (in[mask]) score += reals[mask][offset_of(at, mask_strides) + key * mask_strides[3]];
      // Models count on a mask such as -1e9 to swallow a score, which in doubles it would not.
      if (in[queries].dtype() != DType::f64) score = static_cast<float>(score);
      greatest = std::max(greatest, score);
    }
    double total = in[sinks] ? portable::exp(sink - greatest) : 0;
    for (std::int64_t key = first; key < end; ++key)
      total += scores[key] = portable::exp(scores[key] - greatest);
    for (std::int64_t key = first; key < end; ++key) {
      const double weight = plain.nan_weight && std::isnan(total) ? *plain.nan_weight : scores[key] / total;
      const double* value = row_of(values, past_values, key, value_size);
      for (std::int64_t i = 0; i < value_size; ++i) results[row * value_size + i] += weight * value[i];
    }
  });
  write(out[0], results);
}

bool DecoderAttention::can_expand(Inputs in) const {
  if (!std::ranges::all_of(in, [](Ref operand) { return !operand || operand.shape().is_static(); }))
    return false;
  if (in[keys].shape()[2] != in[values].shape()[2]) return true;
  ir::Graph scratch;
  const Refs operands = stand_ins(*this, in, scratch);
  if (!is_ragged(*this, in)) return plain.can_expand(operands);
  // Only the number of keys is open here, so a mask is judged by its own columns.
  const Ref sample = in[mask] && in[mask].rank() > 0 ? in[mask] : Ref();
  for (const Operand operand : {keys, values}) {
    Shape shape = operands[operand].shape();
    shape[2] = sample ? sample.shape()[-1] : 1;
    scratch.redefine(operands[operand].id(), shape, {});
  }
  return plain.can_expand(operands);
}

Refs DecoderAttention::expand(Inputs in) const {
  require_supported(!in[held], "attention over a cache that is partly in use, with operands that broadcast");
  const Ref q = in[queries];
  const Ref k = joined(*this, in, keys, past_keys);
  const Ref v = joined(*this, in, values, past_values);
  const Ref count = dimension(k, 2);
  const auto fitted = [&](Operand operand) {
    return in[operand] && is_ragged(*this, in) ? with_columns(in[operand], count, ends_of(*this, in, count))
                                               : in[operand];
  };
  Ref bias = fitted(mask);
  const Ref kept = fitted(keep);
  const Ref zero = scalar_like(q, 0);
  const Ref visible = visibility(*this, in, count);
  if (visible) bias = select(visible, bias ? bias : zero, scalar_like(q, hidden_score));

  Ref result;
  if (softcap == 0 && !in[sinks]) {
    result = emit(plain, kept ? Refs{q, k, v, bias, kept} : Refs{q, k, v, bias});
  } else {
    Ref scores = multiply(matmul(q, k, {.transpose_b = true}), scalar_like(q, plain.scale));
    if (const Ref cap = scalar_like(q, softcap); softcap != 0)
      scores = multiply(unary(UnaryFunction::tanh, divide(scores, cap)), cap);
    if (kept) scores = select(kept, scores, zero);
    if (bias) scores = add(scores, bias);
    if (in[sinks]) {
      const Ref column = concat({shape_of(scores, 0, 3), integer_list(q.graph(), {1})}, 0);
      scores = concat({broadcast_to(lay_along(in[sinks], 1, 4), column), scores}, 3);
    }
    const Ref weights = plain.weights_of(scores);
    result = matmul(in[sinks] ? slice(weights, 3, 1, Slice::unbounded) : weights, v);
  }
  return {visible ? select(reduce(ReduceFunction::max, visible, {-1}, true), result, zero) : result};
}

}  // namespace ulna::ops
