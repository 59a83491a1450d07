#include "backends/cpu/schedule/select.h"

#include "ops/assemble.h"
#include "ops/write_cache.h"

namespace ulna::cpu {

const Rule* rule_for(const ir::Graph& graph, const ir::Node& node) {
  static const auto by_name = [] {
    std::unordered_multimap<std::string_view, const Rule*> rules;
    for (const std::span<const Rule> family :
         {accumulate_rules(),    arg_extreme_rules(),    attention_rules(),        channel_scale_rules(),
          conv_rules(),          conv_transpose_rules(), detection_rules(),        determinant_rules(),
          elementwise_rules(),   embedding_rules(),      fourier_rules(),          gather_rules(),
          integer_lstm_rules(),  integer_matmul_rules(), matmul_rules(),           movement_rules(),
          narrow_matmul_rules(), normalize_rules(),      phased_depthwise_rules(), pool_rules(),
          recurrent_rules(),     reduction_rules(),      resize_rules(),           rotate_rules(),
          sampling_rules(),      search_rules(),         softmax_rules(),          view_rules()}) {
      for (const Rule& rule : family) rules.emplace(rule.op, &rule);
    }
    return rules;
  }();
  const Rule* general = nullptr;
  for (auto [entry, end] = by_name.equal_range(node.op.name()); entry != end; ++entry) {
    const Rule* rule = entry->second;
    if (rule->applies != nullptr && rule->applies(graph, node)) return rule;
    if (rule->applies == nullptr) general = rule;
  }
  return general;
}

std::string refuse(const ir::Graph& graph, const ir::Node& node) {
  const Rule* rule = rule_for(graph, node);
  if (rule == nullptr) return text("no kernel for {}", node.op.name());
  // A decoder starts by joining its first keys to an empty KV cache. Other kernels may assume that there is
  // work.
  const auto is_empty = [&](ir::ValueId value) {
    return value != ir::none && graph.type(value).shape.elements() == 0;
  };
  if (is_empty(node.outputs[0]) ||
      (is_empty(node.inputs[0]) && !node.op.is<ops::Concat>() && !node.op.is<ops::WriteCache>()))
    return "no kernel for empty tensors";
  for (const ir::ValueId value : {node.inputs[0], node.outputs[0]}) {
    if (bits_of(graph.type(value).dtype) < 8) return text("no kernel for {}", graph.type(value).dtype);
  }
  return rule->refuse(graph, node);
}

}  // namespace ulna::cpu
