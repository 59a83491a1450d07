#include "backends/cpu/cpu.h"

#include "backends/cpu/steps/activation.h"
#include "backends/cpu/steps/rules.h"
#include "ops/binary.h"

namespace ulna::cpu {
namespace {

const Rule* rule_for(const ir::Node& node) {
  static const auto by_name = [] {
    std::unordered_map<std::string_view, const Rule*> rules;
    for (const std::span<const Rule> family :
         {conv_rules(), conv_transpose_rules(), matmul_rules(), attention_rules(), normalize_rules(),
          elementwise_rules(), movement_rules(), gather_rules(), reduction_rules(), resize_rules(),
          sequence_rules(), integer_lstm_rules(), detection_rules(), scalar_rules()}) {
      for (const Rule& rule : family) rules[rule.op] = &rule;
    }
    return rules;
  }();
  const auto found = by_name.find(node.op.name());
  return found == by_name.end() ? nullptr : found->second;
}

/// Groups nodes into fusions, each of which runs where its last node stood, when all its operands are ready.
class Fuser {
 public:
  explicit Fuser(const Lowering& lowering)
      : lowering_(lowering), graph_(lowering.graph), open_(graph_.values().size()) {}

  std::vector<Fusion> fuse() && {
    for (const ir::Node& node : graph_.nodes()) {
      std::optional<Fusion> fusion = extend(node);
      if (!fusion) fusion = Fusion{&node};
      if (rule_for(*fusion->node)->takes_residual != nullptr && fusion->activation == nullptr &&
          lowering_.uses(fusion->output()) == 1) {
        open_[fusion->output()] = fusions_.size();
      }
      fusions_.push_back(*fusion);
    }
    std::erase_if(fusions_, [](const Fusion& fusion) { return fusion.node == nullptr; });
    return std::move(fusions_);
  }

 private:
  std::optional<Fusion> extend(const ir::Node& node) {
    const bool is_activation = Activation::can_follow(graph_, node);
    if (!is_activation && !is_plain_sum(node)) return std::nullopt;
    // The later operand first: taking the earlier one would move its node past others.
    const std::size_t side = !is_activation && open_[node.inputs[1]] > open_[node.inputs[0]] ? 1 : 0;
    const std::optional<std::size_t> position = open_[node.inputs[side]];
    if (!position) return std::nullopt;
    Fusion fusion = fusions_[*position];
    if (is_activation) {
      fusion.activation = &node;
    } else if (fusion.sum == nullptr && rule_for(*fusion.node)->takes_residual(graph_, *fusion.node)) {
      fusion.sum = &node;
      fusion.residual = node.inputs[1 - side];
    } else {
      return std::nullopt;
    }
    fusions_[*position].node = nullptr;
    return fusion;
  }

  bool is_plain_sum(const ir::Node& node) const {
    const auto* binary = node.op.as<ops::Binary>();
    return binary != nullptr && binary->function == ops::BinaryFunction::add &&
           unless_f32_or_bytes(graph_, node).empty() &&
           lowering_.shape(node.inputs[0]) == lowering_.shape(node.inputs[1]);
  }

  const Lowering& lowering_;
  const ir::Graph& graph_;
  std::vector<Fusion> fusions_;
  /// For a value that is used once, the fusion that makes it and can still grow.
  std::vector<std::optional<std::size_t>> open_;
};

class Backend final : public backend::Backend {
 public:
  Backend(const Kernels& kernels, bool has_mixed_cores)
      : kernels_(kernels), has_mixed_cores_(has_mixed_cores) {}

  std::string_view name() const override { return "cpu"; }

  backend::Support supports(const ir::Graph& graph, const ir::Node& node) const override {
    const Rule* rule = rule_for(node);
    if (rule == nullptr) return {text("no kernel for {}", node.op.name())};
    // Joining something to nothing is how a decoder starts. Kernels for the rest may assume that there is
    // work.
    const auto is_empty = [&](ir::ValueId value) {
      return value != ir::none && graph.type(value).shape.elements() == 0;
    };
    if (is_empty(node.outputs[0]) || (is_empty(node.inputs[0]) && rule->op != "Concat"))
      return {"no kernel for empty tensors"};
    return {rule->refuse(graph, node)};
  }

  std::unique_ptr<const backend::Executable> compile(const ir::Graph& graph,
                                                     const backend::CompileContext& context) const override {
    Lowering lowering(graph, kernels_, context, has_mixed_cores_ ? 3 : 1);
    for (const Fusion& fusion : Fuser(lowering).fuse()) rule_for(*fusion.node)->lower(lowering, fusion);
    return lowering.finish();
  }

 private:
  const Kernels& kernels_;
  bool has_mixed_cores_;
};

}  // namespace

std::unique_ptr<backend::Backend> make_backend(const Kernels& kernels, bool has_mixed_cores) {
  return std::make_unique<Backend>(kernels, has_mixed_cores);
}

}  // namespace ulna::cpu
