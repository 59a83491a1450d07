// A kernel takes in the elementwise nodes that follow it. Any other node without a kernel of its own is
// computed wherever it is read, unless that would repeat too much work.
#include "backends/opencl/passes.h"

namespace ulna::opencl {
namespace {

// These bound a kernel's size and its arguments.
constexpr int longest_chain = 8;
constexpr int most_buffers = 3;
constexpr int most_nodes = 12;
/// Storing an element and loading it again is worth about this many simple operations.
constexpr std::int64_t cost_of_storing = 64;
/// And a compute unit does about this many in the time of one launch.
constexpr std::int64_t cost_of_launching = 320'000;

/// What it takes to get one element of a value.
struct Effort {
  std::int64_t cost = 0;
  int buffers = 1;
  int nodes = 0;
};

class Fuser {
 public:
  explicit Fuser(Lowering& lowering)
      : graph_(lowering.graph),
        launch_(cost_of_launching * lowering.device.compute_units),
        storage_(lowering.storage),
        readers_(storage_.size()),
        chains_(storage_.size()),
        is_chained_(storage_.size()),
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
    for (const ir::Node& node : graph_.nodes()) needs_kernel(node) ? begin_chains(node) : extend_chain(node);
    std::vector<const ir::Node*> kernels;
    for (const ir::Node& node : graph_.nodes()) {
      const ir::ValueId result = node.outputs[0];
      if (const Chain& chain = chains_[result]; chain.kernel != nullptr) {
        for (const ir::ValueId output : node.outputs) storage_[output].is_stored = true;
        kernels.push_back(chain.kernel);
      } else if (!is_chained_[result] && must_store(node)) {
        storage_[result] = {.is_stored = true, .stored_as = result};
        kernels.push_back(&node);
      }
    }
    return kernels;
  }

 private:
  /// Is kept with its last value, where its kernel runs.
  struct Chain {
    const ir::Node* kernel = nullptr;
    int length = 0;
  };

  /// A node that has a kernel can do without, if its operand is stored and all its work is less than a
  /// launch.
  bool needs_kernel(const ir::Node& node) const {
    const Rule& rule = *rule_for(node);
    if (rule.lower == nullptr || rule.compute == nullptr) return rule.lower != nullptr;
    const std::int64_t work = rule.cost(graph_, node) * elements(node.outputs[0]);
    return work == 0 || work > launch_ ||
           (chains_[node.inputs[0]].kernel == nullptr && !storage_[node.inputs[0]].is_stored);
  }

  void begin_chains(const ir::Node& node) {
    for (const ir::ValueId output : node.outputs) storage_[output].stored_as = output;
    chains_[node.outputs[0]] = {&node, node.outputs.size() == 1 ? 0 : longest_chain};
  }

  void extend_chain(const ir::Node& node) {
    if (!rule_for(node)->is_elementwise) return;
    const ir::ValueId result = node.outputs[0];
    ir::ValueId latest = ir::none;
    for (const ir::ValueId input : node.inputs) {
      const bool can_go_on = chains_[input].kernel != nullptr && chains_[input].length < longest_chain &&
                             readers_[input].size() == 1 && !storage_[input].is_stored &&
                             elements(input) == elements(result) && !is_table(node, input);
      if (can_go_on) latest = std::max(latest, input);
    }
    if (latest == ir::none) return;
    chains_[result] = std::exchange(chains_[latest], {});
    ++chains_[result].length;
    is_chained_[latest] = true;
    storage_[chains_[result].kernel->outputs[0]].stored_as = result;
  }

  static bool is_table(const ir::Node& node, ir::ValueId input) {
    return node.op.name() == "LookUp" && node.inputs[1] == input;
  }

  std::int64_t elements(ir::ValueId value) const { return graph_.type(value).shape.elements(); }

  std::int64_t reads_of(ir::ValueId value) const {
    std::int64_t reads = 0;
    for (const ir::Node* reader : readers_[value]) {
      const Rule& rule = *rule_for(*reader);
      if (rule.lower != nullptr) {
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
                        effort.nodes > most_nodes ||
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
  std::vector<std::vector<const ir::Node*>> readers_;
  std::vector<Chain> chains_;
  /// The values inside chains, which exist only in registers.
  std::vector<bool> is_chained_;
  std::vector<Effort> efforts_;
};

}  // namespace

std::vector<const ir::Node*> plan_fusion(Lowering& lowering) { return Fuser(lowering).fuse(); }

}  // namespace ulna::opencl
