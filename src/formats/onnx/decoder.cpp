// Rotary embeddings, and the attention of ONNX Runtime's decoders.
#include "formats/onnx/heads.h"
#include "ops/decoder_attention.h"
#include "ops/gather.h"
#include "ops/generate.h"
#include "ops/normalize.h"
#include "ops/rotate.h"
#include "ops/write_cache.h"

namespace ulna::onnx {
namespace {

/// Turns pairs of elements of each head. The cosines and sines are [batch, length, pairs].
Ref rotate(Node& node, Ref input, Ref cosines, Ref sines) {
  const std::int64_t heads = node.integer("num_heads", 0);
  const std::int64_t turned = node.integer("rotary_embedding_dim", 0);
  const bool joined = input.rank() == 3;
  require_supported(!joined || heads > 0 || cosines.shape()[-1] > 0, "an open number of heads");
  const Ref x = !joined     ? input
                : heads > 0 ? with_heads(input, heads)
                            : reshape_tail(input, 2, {-1, 2 * cosines.shape()[-1]});
  const auto per_head = [&](Ref table) {
    return unsqueeze(turned > 0 ? slice(table, -1, 0, turned / 2) : table, {joined ? 2 : 1});
  };
  const Ref width = turned > 0 ? node.constant({turned}) : dimension(x, -1);
  const Ref c = per_head(cosines);
  const Ref suits = ops::compare(Relation::equal, dimension(c, -1) * 2, width);
  const Ref y =
      emit(Rotate{node.flag("interleaved")},
           {x, assuming(suits, "there must be a cosine for each pair that is turned", c), per_head(sines)});
  return joined ? reshape_tail(y, 2, {-1}) : y;
}

Results rotary_embedding(Node& node) {
  const auto table = [&](std::size_t input) {
    return node.in[3] ? gather(node.in[input], node.in[3]) : node.in[input];
  };
  return rotate(node, node.in[0], table(1), table(2));
}

Results fused_rotary_embedding(Node& node) {
  node.only("is_packed_batching", 0);
  if (node.real("scale", 1) != 1) throw Refusal("a scale");
  Ref positions = node.in[1];
  // A single position is that of the first token.
  if (positions.rank() < 2) positions = unsqueeze(positions + iota(dimension(node.in[0], -2)), {0});
  return rotate(node, node.in[0], gather(node.in[2], positions), gather(node.in[3], positions));
}

/// The inputs of GroupQueryAttention.
enum GroupedInput : std::uint8_t {
  query_input,
  key_input,
  value_input,
  past_key_input,
  past_value_input,
  last_position_input,
  total_length_input,
  cosine_input,
  sine_input,
  position_input,
  bias_input,
  sink_input,
  key_scale_input,
  value_scale_input,
  query_norm_input,
  key_norm_input,
  query_count_input
};

/// The queries, keys and values as [batch, length, heads, size]. One input may hold all three.
Refs grouped_heads(Node& node, std::int64_t heads, std::int64_t key_heads) {
  if (node.in[key_input]) {
    return {with_heads(node.in[query_input], heads), with_heads(node.in[key_input], key_heads),
            with_heads(node.in[value_input], key_heads)};
  }
  const Ref all = with_heads(node.in[query_input], heads + 2 * key_heads);
  return {slice(all, 2, 0, heads), slice(all, 2, heads, heads + key_heads),
          slice(all, 2, heads + key_heads, heads + 2 * key_heads)};
}

Ref is_first_prompt(Node& node) {
  return ops::compare(Relation::equal, cast(node.in[total_length_input], DType::i64),
                      dimension(node.in[query_input], 1));
}

/// Where each sequence's new tokens go. A length that is too short for them gives a negative position, which
/// is an error.
Ref first_positions(Node& node, Ref lengths) {
  if (node.in[query_count_input]) return lengths - cast(node.in[query_count_input], DType::i64);
  // A first prompt is padded on the right, so its sequences may be shorter than its queries.
  return select(is_first_prompt(node), node.constant({0}), lengths - dimension(node.in[query_input], 1));
}

Ref rotation_positions(Node& node, Ref starts) {
  const Ref steps = iota(dimension(node.in[query_input], 1));
  if (!node.in[position_input]) return unsqueeze(starts, {1}) + steps;
  Ref given = cast(node.in[position_input], DType::i64);
  // A first prompt counts on from the first of the positions, and ignores the others.
  if (!node.in[query_count_input])
    given = select(is_first_prompt(node), slice(reshape(given, {-1}), 0, 0, 1) + steps, given);
  // A gather would count a negative position from the end, so that is put out of its range.
  return select(compare(Relation::less, given, 0), dimension(node.in[cosine_input], 0), given);
}

void normalize_and_rotate(Node& node, Ref starts, Ref& q, Ref& k) {
  const float epsilon = node.real("qk_norm_epsilon", 1e-6F);
  const auto normalized = [&](Ref x, Ref scale, std::string_view own_epsilon) {
    const Normalize op{1, node.real(own_epsilon, epsilon), false};
    return scale ? normalize(x, scale, {}, op) : x;
  };
  q = normalized(q, node.in[query_norm_input], "q_norm_epsilon");
  k = normalized(k, node.in[key_norm_input], "k_norm_epsilon");

  const Rotate op{node.flag("rotary_interleaved")};
  if (!node.flag("do_rotary")) return;
  const Ref positions = rotation_positions(node, starts);
  const Ref cosines = unsqueeze(gather(node.in[cosine_input], positions), {2});
  const Ref sines = unsqueeze(gather(node.in[sine_input], positions), {2});
  q = emit(op, {q, cosines, sines});
  k = emit(op, {k, cosines, sines});
}

Results group_query_attention(Node& node) {
  using enum DecoderAttention::Operand;
  for (const std::string_view name : {"sliding_window_cache", "qk_output"}) node.only(name, 0);
  for (const std::string_view name : {"k_quant_type", "v_quant_type"})
    node.choice<bool>(name, {{"NONE", true}});
  node.ignore({"kv_cache_bit_width"});  // It is for quantized caches alone.
  node.without({key_scale_input, value_scale_input});
  const std::int64_t heads = node.integer("num_heads");
  const std::int64_t key_heads = node.integer("kv_num_heads");
  require(key_heads > 0 && heads > 0 && heads % key_heads == 0 && std::in_range<std::int32_t>(heads),
          "{} heads cannot share {} heads of keys", heads, key_heads);

  Refs operands = grouped_heads(node, heads, key_heads);
  operands.resize(operand_count);
  operands[lengths] = reshape(cast(node.in[last_position_input], DType::i64), {-1}) + 1;
  operands[starts] = first_positions(node, operands[lengths]);
  normalize_and_rotate(node, operands[starts], operands[queries], operands[keys]);
  for (Ref& x : std::span(operands).first(3)) x = heads_first(x);

  const auto past = [&](GroupedInput input, Ref own) {
    return node.in[input] ? node.in[input] : slice(own, 2, 0, 0);
  };
  operands[past_keys] = past(past_key_input, operands[keys]);
  operands[past_values] = past(past_value_input, operands[values]);
  operands[mask] = node.in[bias_input];
  if (node.flag("causal", true)) operands[positions] = operands[starts];
  operands[sinks] = node.in[sink_input];
  if (node.integer("smooth_softmax", 0) == 1 && !operands[sinks])
    operands[sinks] = broadcast_to(scalar_like(operands[queries], 0), node.constant({heads}));
  if (node.integer("local_window_size", -1) == 0) throw Refusal("local_window_size = 0");
  const DecoderAttention op{.plain = {scale_for(node, operands[queries])},
                            .group = heads / key_heads,
                            .softcap = std::max(node.real("softcap", 0), 0.0F),
                            .window = std::max<std::int64_t>(node.integer("local_window_size", -1), 0)};

  const Ref total = cast(node.in[total_length_input], DType::i64);
  return {join_heads(emit(op, operands)),
          emit(WriteCache{}, {operands[past_keys], operands[keys], operands[starts], total}),
          emit(WriteCache{}, {operands[past_values], operands[values], operands[starts], total})};
}

}  // namespace

Converters decoder_converters() {
  return {
      {"RotaryEmbedding", rotary_embedding},
      {"com.microsoft.GroupQueryAttention", group_query_attention},
      {"com.microsoft.RotaryEmbedding", fused_rotary_embedding},
  };
}

}  // namespace ulna::onnx
