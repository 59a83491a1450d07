#include <map>

#include "graph/copier.h"
#include "passes/passes.h"

namespace ulna::passes {
namespace {

/// Finds an earlier constant that is the same: by content if it is small, and otherwise by address.
class Constants {
 public:
  Ref first_like(Ref value) {
    if (!value.is_constant()) return value;
    constexpr std::size_t small = 128;
    const std::span<const std::byte> bytes = value.constant().bytes();
    const std::string_view content(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    Refs& alike = bytes.size() <= small ? by_content_[content] : by_address_[bytes.data()];
    const auto found = std::ranges::find(alike, value.type(), &Ref::type);
    return found != alike.end() ? *found : alike.emplace_back(value);
  }

 private:
  std::map<std::string_view, Refs> by_content_;
  std::map<const std::byte*, Refs> by_address_;
};

}  // namespace

Graph merge_duplicates(const Graph& graph) {
  Graph result;
  ir::Copier copier(graph, result);
  copier.copy_inputs();
  Constants constants;
  std::map<std::vector<ir::ValueId>, std::vector<std::pair<ir::Op, Refs>>> by_operands;
  const std::vector<bool> live = live_nodes(graph);
  for (std::size_t id = 0; id < live.size(); ++id) {
    if (!live[id]) continue;
    const ir::Node& node = graph.nodes()[id];
    Refs operands = copier.begin_node(node);
    std::vector<ir::ValueId> key;
    for (Ref& operand : operands) key.push_back((operand = constants.first_like(operand)).id());
    auto& earlier = by_operands[key];
    auto same = std::ranges::find(earlier, node.op, &std::pair<ir::Op, Refs>::first);
    // A subgraph may hold a random operator.
    if (same == earlier.end() || node.op.traits().is_random || node.op.traits().has_subgraphs)
      same = earlier.emplace(earlier.end(), node.op, result.add_all(node.op, operands));
    copier.end_node(node, same->second);
  }
  copier.copy_outputs();
  return result;
}

}  // namespace ulna::passes
