// Attention: ONNX's own, and the fusions that ONNX Runtime's optimizer leaves.
#include "ops/attention.h"

#include "formats/onnx/formulas.h"
#include "formats/onnx/heads.h"
#include "formats/onnx/quantized.h"
#include "ops/decoder_attention.h"
#include "ops/gather.h"
#include "ops/generate.h"
#include "ops/matmul.h"
#include "ops/write_cache.h"

namespace ulna::onnx {
namespace {

Ref after(Ref past, Ref x) { return past ? concat({past, x}, 2) : x; }

/// Repeats each head of keys or values for the heads of `q` that share it.
Ref share_heads(Ref x, Ref q) {
  if (x.shape()[1] != any && x.shape()[1] == q.shape()[1]) return x;
  return gather(x, iota(dimension(q, 1)) / (dimension(q, 1) / dimension(x, 1)), 1);
}

/// What to add to the scores so that only those that are `allowed` count.
Ref as_bias(Ref allowed, Ref like, double penalty = -infinity) {
  return select(allowed, scalar_like(like, 0), scalar_like(like, penalty));
}

/// For each query and key, whether the key's position has this relation to the query's plus `reach`.
Ref keys_within(Ref q, Ref k, Ref first_position, Relation relation, std::int64_t reach) {
  const Ref positions = plus(unsqueeze(iota(dimension(q, 2)), {1}), first_position);
  return ops::compare(relation, iota(dimension(k, 2)), positions + static_cast<double>(reach));
}

Ref causal_bias(Ref q, Ref k, Ref first_position) {
  return as_bias(keys_within(q, k, first_position, Relation::less_equal, 0), q);
}

/// Lets each sequence of the batch see its first `lengths` keys.
Ref first_keys(Ref lengths, Ref k) {
  return ops::compare(Relation::less, iota(dimension(k, 2)), lay_along(cast(lengths, DType::i64), 0, 4));
}

/// The sum of the masks that the Attention operator is given or told to make; absent if there is none.
Ref attention_bias(Node& node, Ref q, Ref k) {
  Ref bias;
  if (const Ref mask = node.in[3]) {
    bias = mask.dtype() == DType::boolean ? as_bias(mask, q) : cast(mask, q.dtype());
    // A mask may be shorter than the keys, and then hides the rest.
    const Ref missing = dimension(k, 2) - dimension(mask, -1);
    if (node.opset >= 24 && missing.scalar() != 0.0) {
      bias = emit(Pad{}, {bias, concat({node.constant({0}), missing}, 0), scalar_like(q, -infinity),
                          node.constant({-1})});
    }
  }
  Ref first_position = node.in[4] ? dimension(node.in[4], 2) : Ref();
  if (const Ref lengths = node.in[6]) {
    bias = plus(as_bias(first_keys(lengths, k), q), bias);
    if (!first_position) first_position = lay_along(lengths, 0, 4) - dimension(q, 2);
  }
  const std::int64_t left = node.integer("left_window_size", -1);
  const std::int64_t given_right = node.integer("right_window_size", -1);
  const std::int64_t right = node.flag("is_causal") ? 0 : given_right;
  if (left >= 0)
    bias = plus(as_bias(keys_within(q, k, first_position, Relation::greater_equal, -left), q), bias);
  if (right >= 0)
    bias = plus(as_bias(keys_within(q, k, first_position, Relation::less_equal, right), q), bias);
  return bias;
}

/// The weights, and the scores at the stage that the node asks for, where a fused operator will not do.
Refs spelled_out_weights(Node& node, Ref scores, Ref bias, double cap) {
  const std::int64_t stage = node.integer("qk_matmul_output_mode", 0);
  require(stage >= 0 && stage <= 3, "qk_matmul_output_mode cannot be {}", stage);
  // Releases of ONNX differ on whether the older opsets cap the scores before or after they add a mask.
  const bool is_old = node.opset < 25;
  require_supported(!is_old || cap == 0 || !node.in[3] || node.in[3].dtype() == DType::boolean,
                    "softcap with an additive mask before opset 25");
  const Ref capped = cap == 0 ? scores : unary(UnaryFunction::tanh, scores / cap) * cap;
  const Ref masked = plus(capped, bias);
  Ref weights = emit(Softmax{}, {masked});
  if (const Ref sees = sees_a_key(bias)) weights = select(sees, weights, scalar_like(weights, 0));
  return {weights, Refs{scores, is_old && cap == 0 ? masked : capped, masked, weights}[stage]};
}

/// True for attention over a cache of fixed size, of which only the lengths say what is in use.
bool has_only_lengths(Node& node, Ref q, Ref k) {
  return node.in[6] && !node.in[3] && !node.in[4] && !node.wants(3) && !node.has("left_window_size") &&
         !node.has("right_window_size") && q.shape()[1] > 0 && k.shape()[1] > 0;
}

Ref attention_within_lengths(Node& node, Ref q, Ref k, Ref v) {
  using enum DecoderAttention::Operand;
  const DecoderAttention op{{scale_for(node, q)}, q.shape()[1] / k.shape()[1], node.real("softcap", 0)};
  Refs operands{q, k, v};
  operands.resize(operand_count);
  operands[lengths] = cast(node.in[6], DType::i64);
  if (node.flag("is_causal")) operands[positions] = operands[lengths] - dimension(q, 2);
  return emit(op, operands);
}

Results attention(Node& node) {
  node.ignore({"softmax_precision", "q_num_heads", "kv_num_heads", "qk_matmul_output_mode"});
  const bool joined = node.in[0].rank() == 3;
  const auto heads_of = [&](std::size_t input, std::string_view count) {
    return joined ? split_heads(node.in[input], node.integer(count)) : node.in[input];
  };
  Ref q = heads_of(0, "q_num_heads");
  const Ref keys = after(node.in[4], heads_of(1, "kv_num_heads"));
  const Ref values = after(node.in[5], heads_of(2, "kv_num_heads"));
  if (has_only_lengths(node, q, keys)) {
    const Ref y = attention_within_lengths(node, q, keys, values);
    return {joined ? join_heads(y) : y, keys, values};
  }
  const Ref k = share_heads(keys, q);
  const Ref v = share_heads(values, q);
  const Ref bias = attention_bias(node, q, k);
  const Attention op{scale_for(node, q)};
  const double cap = node.real("softcap", 0);

  Refs results{Ref(), keys, values};
  if (cap != 0 || node.wants(3)) {
    const Refs weights = spelled_out_weights(node, matmul(q, k, {.transpose_b = true}) * op.scale, bias, cap);
    results[0] = matmul(weights[0], v);
    results.push_back(weights[1]);
  } else {
    const bool may_hide_all = node.in[3] || node.in[6] || node.has("left_window_size");
    results[0] = may_hide_all ? attention_or_zeros(op, q, k, v, bias) : emit(op, {q, k, v, bias});
  }
  if (joined) results[0] = join_heads(results[0]);
  return results;
}

/// The padding mask of ONNX Runtime's operators: a length for each sequence, or flags for each key.
Ref padding_bias(Node& node, Ref mask, Ref q, Ref k) {
  const double penalty = node.real("mask_filter_value", -10000);
  if (!mask) return mask;
  require_supported(mask.rank() >= 1 && mask.rank() <= 3, "a mask of {}", mask.shape());
  if (mask.rank() > 1)
    return as_bias(unsqueeze(compare(Relation::greater, mask, 0), counting(1, 5 - mask.rank())), q, penalty);
  const Ref one_each = ops::compare(Relation::equal, dimension(mask, 0), dimension(q, 0));
  return as_bias(
      first_keys(assuming(one_each, "a mask that gives start positions is not supported", mask), k), q,
      penalty);
}

/// ONNX Runtime lines the first query up with the first key after the past, but lets the last query see every
/// key. That matters only if there are more new keys than queries.
Ref unidirectional_bias(Ref q, Ref k, Ref past) {
  const Ref first_position = past ? dimension(past, 2) : integer_list(q.graph(), {0});
  const Ref is_last =
      ops::compare(Relation::equal, unsqueeze(iota(dimension(q, 2)), {1}), dimension(q, 2) - 1);
  return causal_bias(q, k, select(is_last, dimension(k, 2), first_position));
}

/// The keys and values include the `past` ones.
Ref fused_attention(Node& node, Ref q, Ref k, Ref v, Ref past, Ref mask, Ref extra_bias) {
  Ref bias = padding_bias(node, mask, q, k);
  if (extra_bias) bias = plus(extra_bias, bias);
  if (node.flag("unidirectional")) bias = plus(unidirectional_bias(q, k, past), bias);
  const Attention op{scale_for(node, q)};
  return join_heads(emit(op, {q, k, v, bias}));
}

/// For queries, keys and values that one matrix has projected.
Results packed_attention(Node& node, Ref packed, Ref mask, Ref past, Ref extra_bias) {
  node.only("do_rotary", 0);
  node.ignore({"rotary_embedding_dim"});
  node.only("past_present_share_buffer", 0);
  const Ints widths = node.integers("qkv_hidden_sizes");
  const Refs parts =
      node.graph.add_all(Split{-1, 3}, Refs{packed, widths.empty() ? Ref() : node.constant(widths)});
  const auto part = [&](std::size_t i) { return split_heads(parts[i], node.integer("num_heads")); };
  const auto old = [&](std::int64_t i) { return past ? squeeze(slice(past, 0, i, i + 1), {0}) : Ref(); };
  const Ref old_keys = old(0);
  const Ref k = after(old_keys, part(1));
  const Ref v = after(old(1), part(2));
  return {fused_attention(node, part(0), k, v, old_keys, mask, extra_bias),
          node.wants(1) ? stack({k, v}, 0) : Ref()};
}

Results projected_attention(Node& node) {
  node.without({6});
  return packed_attention(node, emit(MatMul{}, {node.in[0], node.in[1], node.in[2]}), node.in[3], node.in[4],
                          node.in[5]);
}

Results quantized_attention(Node& node) {
  const Ref packed =
      product_of_quantized({node.in[0], node.in[3], node.in[6]}, {node.in[1], node.in[4], node.in[7]});
  return packed_attention(node, packed + node.in[2], node.in[5], node.in[8], {});
}

/// The past of each beam, where the input `cache_indirection` says which beam each of its rows came from.
Ref follow_beams(Ref past, Ref beams) {
  const Ref width = dimension(beams, 1);
  const Ref sources = lay_along(iota(dimension(beams, 0)) * width, 0, 3) + cast(beams, DType::i64);
  const Ref one = integer_list(past.graph(), {1});
  const Ref rows = reshape_as(sources, concat({dimension(past, 0), one, dimension(beams, 2), one}, 0));
  return emit(GatherElements{0}, {past, broadcast_to(rows, shape_of(past))});
}

/// For a cache of fixed size, of which the input `past_sequence_length` says how much is in use.
Results attention_in_shared_buffer(Node& node, Ref q, Ref k, Ref v) {
  using enum DecoderAttention::Operand;
  require(node.in[6] && node.in[7], "past_sequence_length needs past keys and values");
  const Ref start = broadcast_to(reshape(cast(node.in[8], DType::i64), {1}), dimension(q, 0));
  const DecoderAttention op{{scale_for(node, q)}};
  const auto past = [&](Ref cache) { return node.in[9] ? follow_beams(cache, node.in[9]) : cache; };
  Refs operands{q, k, v, node.in[5], Ref(), past(node.in[6]), past(node.in[7]), start};
  operands.resize(operand_count);
  if (const Ref flags = node.in[4]) {
    require_supported(flags.rank() > 1, "lengths as the mask of a shared buffer");
    operands[mask] = plus(padding_bias(node, flags, q, k), node.in[5]);
  }
  node.ignore({"mask_filter_value"});
  if (node.flag("unidirectional")) operands[positions] = start;
  return {join_heads(emit(op, operands)), emit(WriteCache{}, {node.in[6], k, start}),
          emit(WriteCache{}, {node.in[7], v, start})};
}

Results multi_head_attention(Node& node) {
  if (!node.in[8]) node.without({9});
  if (!node.in[1] || !node.in[2]) throw Refusal("packed queries, keys and values");
  const Ref bias = node.in[3];
  Refs parts;
  Ref start = node.constant({0});
  for (const Ref x : node.in.first(3)) {
    if (x.rank() == 4) {
      parts.push_back(x);
      continue;
    }
    const Ref end = start + dimension(x, -1);
    parts.push_back(split_heads(bias ? x + emit(Slice{}, {bias, start, end}) : x, node.integer("num_heads")));
    start = end;
  }
  if (node.in[8]) return attention_in_shared_buffer(node, parts[0], parts[1], parts[2]);
  const Ref k = after(node.in[6], parts[1]);
  const Ref v = after(node.in[7], parts[2]);
  return {fused_attention(node, parts[0], k, v, node.in[6], node.in[4], node.in[5]), k, v};
}

}  // namespace

Converters attention_converters() {
  return {
      {"Attention", attention},
      {"com.microsoft.Attention", projected_attention},
      {"com.microsoft.MultiHeadAttention", multi_head_attention},
      {"com.microsoft.QAttention", quantized_attention},
  };
}

}  // namespace ulna::onnx
