// A kernel takes in the elementwise nodes that follow it. Any other node without a kernel of its own is
// computed wherever it is read, unless that would repeat too much work.
#include "compiler/fusion.h"

#include "backends/opencl/passes.h"
#include "ops/assemble.h"
#include "ops/normalize.h"
#include "ops/reshape.h"

namespace ulna::opencl {
namespace {

// These bound a kernel's size and its arguments.
constexpr std::size_t longest_epilogue = 8;
constexpr int most_buffers = 3;
constexpr int most_nodes = 12;
/// Storing an element and loading it again is worth about this many simple operations.
constexpr std::int64_t cost_of_storing = 64;

/// About how often a product that applies a norm reads each element.
constexpr std::int64_t fused_norm_rereads = 32;

/// What it takes to get one element of a value.
struct Effort {
  std::int64_t cost = 0;
  int buffers = 1;
  int nodes = 0;
};

class Fuser final : compiler::FusionPolicy {
 public:
  explicit Fuser(Lowering& lowering)
      : FusionPolicy(longest_epilogue, 2 * longest_epilogue + 1),
        graph_(lowering.graph),
        launch_(launch_cost(lowering.device)),
        storage_(lowering.storage),
        norms_(lowering.norms),
        readers_(storage_.size()),
        kernels_(storage_.size()),
        is_in_registers_(storage_.size()),
        efforts_(storage_.size()) {
    for (const ir::Node& node : graph_.nodes()) {
      for (const ir::ValueId input : node.inputs) {
        if (input != ir::none && (readers_[input].empty() || readers_[input].back() != &node))
          readers_[input].push_back(&node);
      }
    }
    for (std::size_t value = 0; value < storage_.size(); ++value)
      storage_[value].is_stored = graph_.values()[value].producer == ir::none;
    for (const ir::Output& output : graph_.outputs()) storage_[output.value].is_stored = true;
  }

  std::vector<const ir::Node*> fuse() {
    for (const compiler::FusionGroup& group : compiler::find_fusion_groups(graph_, *this)) {
      if (group.anchor != nullptr && needs_kernel(*group.anchor) && !try_fusing_norm(group))
        add_kernel(group);
    }
    std::vector<const ir::Node*> kernels;
    for (const ir::Node& node : graph_.nodes()) {
      const ir::ValueId result = node.outputs[0];
      if (kernels_[result] != nullptr) {
        for (const ir::ValueId output : node.outputs) storage_[output].is_stored = true;
        kernels.push_back(kernels_[result]);
      } else if (!is_in_registers_[result] && !try_placing(node) && must_store(node)) {
        storage_[result] = {.is_stored = true, .stored_as = result};
        kernels.push_back(&node);
      }
    }
    return kernels;
  }

 private:
  bool is_elementwise(const ir::Node& node) override { return rule_for(node)->is_elementwise; }
  bool can_stay_inside(ir::ValueId value, ir::ValueId result) override {
    return readers_[value].size() == 1 && elements(value) == elements(result) &&
           !is_table(*readers_[value][0], value);
  }
  bool takes_epilogue(const ir::Node& node, ir::ValueId) override { return rule_for(node)->lower != nullptr; }

  /// A node that has a kernel can do without, if its operand is stored and all its work is less than a
  /// launch.
  bool needs_kernel(const ir::Node& node) const {
    const Rule& rule = *rule_for(node);
    if (rule.lower == nullptr || rule.compute == nullptr) return rule.lower != nullptr;
    const std::int64_t work = rule.cost(graph_, node) * elements(node.outputs[0]);
    return work == 0 || work > launch_ ||
           (kernels_[node.inputs[0]] == nullptr && !storage_[node.inputs[0]].is_stored);
  }

  void add_kernel(const compiler::FusionGroup& group) {
    for (const ir::ValueId output : group.anchor->outputs) storage_[output].stored_as = output;
    storage_[group.anchor_result].stored_as = group.result();
    kernels_[group.result()] = group.anchor;
    keep_in_registers(group);
  }

  void keep_in_registers(const compiler::FusionGroup& group) {
    for (ir::ValueId value = group.anchor_result; value != group.result();
         value = readers_[value][0]->outputs[0])
      is_in_registers_[value] = true;
  }

  /// A product can apply the norm before it. Each of its work-groups then measures its own rows, so that pays
  /// only while all of that is less than a launch.
  bool try_fusing_norm(const compiler::FusionGroup& group) {
    constexpr std::int64_t columns_per_group = 64;
    constexpr std::int64_t cost_per_element = 8;
    const auto* norm = group.anchor->op.as<ops::Normalize>();
    const ir::ValueId result = group.result();
    const auto reshapes_or_quantizes = [&](const ir::Node* node) {
      return node->op.is<ops::Reshape>() ||
             (node->inputs.size() == 1 && graph_.type(node->outputs[0]).quantization);
    };
    if (norm == nullptr || graph_.type(group.anchor_result).dtype != DType::f32 ||
        storage_[result].is_stored || readers_[result].size() != 1 ||
        !std::ranges::all_of(group.elementwise, reshapes_or_quantizes))
      return false;
    const ir::Node& product = *readers_[result][0];
    const Shape& shape = graph_.type(group.anchor_result).shape;
    const std::int64_t length =
        sub_shape(shape, shape.rank() - static_cast<int>(norm->axes), shape.rank()).elements();
    if (length % 8 != 0 || row_length_of(graph_, product) != length ||
        std::ranges::count(product.inputs, result) != 1 || product.inputs[0] != result)
      return false;
    const std::int64_t rereads = divide_up(graph_.type(product.outputs[0]).shape[-1], columns_per_group);
    if (cost_per_element * elements(result) * rereads > launch_) return false;
    norms_[&product] = group.anchor;
    keep_in_registers(group);
    is_in_registers_[result] = true;
    return true;
  }

  /// Has the kernels that make the pieces of a concatenation write them into it.
  bool try_placing(const ir::Node& node) {
    // The widest vector must not straddle two rows.
    constexpr std::int64_t alignment = 8;
    const auto* concat = node.op.as<ops::Concat>();
    if (concat == nullptr) return false;
    const ir::ValueId whole = node.outputs[0];
    const int axis = resolve_axis(concat->axis, graph_.type(whole).shape.rank());
    const auto length_of = [&](ir::ValueId value) { return Sizes(graph_, value).product(axis); };
    const auto can_be_placed = [&](ir::ValueId piece) {
      return storage_[piece].is_stored && graph_.value(piece).producer != ir::none &&
             !storage_[piece].piece && std::ranges::count(graph_.outputs(), piece, &ir::Output::value) == 0 &&
             std::ranges::count(node.inputs, piece) == 1 && length_of(piece).value % alignment == 0;
    };
    if (!std::ranges::all_of(node.inputs, can_be_placed)) return false;
    Size start = 0;
    for (const ir::ValueId piece : node.inputs) {
      storage_[piece].piece = {whole, start, length_of(piece), length_of(whole)};
      start = start + length_of(piece);
    }
    return storage_[whole].is_stored = true;
  }

  static bool is_table(const ir::Node& node, ir::ValueId input) {
    return node.op.name() == "LookUp" && node.inputs[1] == input;
  }

  std::int64_t elements(ir::ValueId value) const { return graph_.type(value).shape.elements(); }

  std::int64_t reads_of(ir::ValueId value) const {
    std::int64_t reads = 0;
    for (const ir::Node* reader : readers_[value]) {
      const Rule& rule = *rule_for(*reader);
      if (std::ranges::count(norms_ | std::views::values, reader) > 0) {
        reads += fused_norm_rereads;
      } else if (rule.lower != nullptr) {
        reads += rule.rereads != nullptr ? rule.rereads(graph_, *reader) : 1;
      } else {
        // A reader that is not stored either may itself be read often, and decides that with this cost in
        // mind.
        reads += rule.is_elementwise || reader->op.name() == "Broadcast"
                     ? elements(reader->outputs[0]) / elements(value)
                     : 1;
      }
    }
    return reads;
  }

  bool must_store(const ir::Node& node) {
    const ir::ValueId result = node.outputs[0];
    Effort effort{rule_for(node)->cost(graph_, node), 0, 1};
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      const ir::ValueId input = node.inputs[i];
      if (input == ir::none || node.op.traits().deciding.contains(i)) continue;
      effort.cost += efforts_[input].cost;
      effort.buffers += graph_.value(input).constant && elements(input) == 1 ? 0 : efforts_[input].buffers;
      effort.nodes += efforts_[input].nodes;
    }
    const bool stores = storage_[result].is_stored || effort.buffers > most_buffers ||
                        std::cmp_greater(effort.nodes, most_nodes) ||
                        effort.cost * (reads_of(result) - 1) > cost_of_storing + launch_ / elements(result) ||
                        (effort.buffers > 1 && readers_[result].size() > 1);
    if (stores) return true;
    efforts_[result] = effort;
    storage_[result].cost = effort.cost;
    return false;
  }

  const ir::Graph& graph_;
  std::int64_t launch_;
  std::vector<Storage>& storage_;
  std::map<const ir::Node*, const ir::Node*>& norms_;
  std::vector<std::vector<const ir::Node*>> readers_;
  /// For each value, the node whose kernel stores it.
  std::vector<const ir::Node*> kernels_;
  /// The values between a kernel's own result and the one that it stores.
  std::vector<bool> is_in_registers_;
  std::vector<Effort> efforts_;
};

}  // namespace

std::vector<const ir::Node*> plan_fusion(Lowering& lowering) { return Fuser(lowering).fuse(); }

}  // namespace ulna::opencl
