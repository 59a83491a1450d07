#include "runtime/partition.h"

#include <set>

#include "graph/copier.h"
#include "passes/rewrite.h"

namespace ulna::runtime {
namespace {

struct Placement {
  const ir::Node* node;
  std::size_t backend = 0;
  /// What each backend that the user named has said against the node.
  std::vector<std::string> refusals = {};
};

class Partitioner {
 public:
  Partitioner(const ir::Graph& graph, const Environment& environment)
      : graph_(graph), environment_(environment), last_use_(graph.values().size()) {
    const std::vector<bool> live = passes::live_nodes(graph);
    for (std::size_t id = 0; id < live.size(); ++id) {
      if (!live[id]) continue;
      const ir::Node& node = graph.nodes()[id];
      for (const ir::ValueId input : node.inputs) {
        if (input != ir::none) last_use_[input] = placements_.size();
      }
      place(placements_.emplace_back(Placement{&node}));
    }
    for (const ir::Output& output : graph.outputs()) last_use_[output.value] = placements_.size();
  }

  std::vector<Part> compile_all() {
    std::vector<Part> parts;
    check_strictness();
    for (std::size_t first = 0; first < placements_.size();) {
      std::size_t end = first + 1;
      while (end < placements_.size() && belong_together(placements_[first], placements_[end])) ++end;
      try {
        parts.push_back(compile(first, end));
        first = end;
      } catch (const Error& error) {
        if (error.kind() != ErrorKind::unsupported && error.kind() != ErrorKind::device) throw;
        for (std::size_t i = first; i < end; ++i) {
          refuse(placements_[i], error.what());
          place(placements_[i]);
        }
        check_strictness();
      }
    }
    return parts;
  }

 private:
  const backend::Backend& backend_of(const Placement& placement) const {
    return *environment_.backends()[placement.backend];
  }

  void refuse(Placement& placement, std::string_view reason) const {
    const std::string refusal = text("{}: {}", backend_of(placement).name(), reason);
    require_supported(placement.backend + 1 < environment_.backends().size(), "no backend can run {}; {}",
                      placement.node->label(), refusal);
    if (!environment_.is_fallback(placement.backend++)) placement.refusals.push_back(refusal);
  }

  void place(Placement& placement) const {
    while (true) {
      const backend::Support support = backend_of(placement).supports(graph_, *placement.node);
      if (support) return;
      refuse(placement, support.refusal);
    }
  }

  /// Nodes that fall back for different reasons stay apart, so that each step is reported with its own.
  bool belong_together(const Placement& a, const Placement& b) const {
    return a.backend == b.backend && (!environment_.is_fallback(a.backend) || a.refusals == b.refusals);
  }

  void check_strictness() const {
    if (!environment_.options().strict) return;
    std::map<std::string, std::set<std::string>> nodes_by_reason;
    for (const Placement& placement : placements_) {
      if (environment_.is_fallback(placement.backend))
        nodes_by_reason[join(placement.refusals, "; ")].insert(placement.node->label());
    }
    std::string problems;
    for (const auto& [reason, nodes] : nodes_by_reason) {
      constexpr std::size_t most_named = 8;
      problems +=
          text("\n  {}{}: {}", join(nodes | std::views::take(most_named)),
               nodes.size() > most_named ? text(" and {} more", nodes.size() - most_named) : "", reason);
    }
    require_supported(problems.empty(), "strict mode forbids falling back, which these nodes would:{}",
                      problems);
  }

  /// True if a backend can be given the graph as it is, which spares a new shape much of its cost.
  bool is_whole_graph(std::size_t first, std::size_t end) const {
    std::set<ir::ValueId> results;
    return end - first == graph_.nodes().size() &&
           std::ranges::all_of(graph_.outputs(), [&](const ir::Output& output) {
             return graph_.value(output.value).producer != ir::none && results.insert(output.value).second;
           });
  }

  Part compile(std::size_t first, std::size_t end) const {
    const Placement& leader = placements_[first];
    const auto part = [&](const ir::Graph& graph, std::vector<ir::ValueId> inputs,
                          std::vector<ir::ValueId> outputs) {
      return Part{
          .backend = backend_of(leader).name(),
          .fallback_reason = environment_.is_fallback(leader.backend) ? join(leader.refusals, "; ") : "",
          .inputs = std::move(inputs),
          .outputs = std::move(outputs),
          .executable = backend_of(leader).compile(graph, environment_.compile_context())};
    };
    if (is_whole_graph(first, end)) {
      std::vector<ir::ValueId> outputs(graph_.outputs().size());
      std::ranges::transform(graph_.outputs(), outputs.begin(), &ir::Output::value);
      return part(graph_, graph_.inputs(), std::move(outputs));
    }
    std::vector<const ir::Node*> nodes;
    for (std::size_t i = first; i < end; ++i) nodes.push_back(placements_[i].node);
    ir::Piece piece = extract(graph_, nodes, [&](ir::ValueId value) { return last_use_[value] >= end; });
    if (!environment_.options().strict && nodes.size() < placements_.size()) {
      const backend::Support worth = backend_of(leader).is_worth_taking(piece.graph);
      require_supported(static_cast<bool>(worth), "{}", worth.refusal);
    }
    return part(piece.graph, std::move(piece.inputs), std::move(piece.outputs));
  }

  const ir::Graph& graph_;
  const Environment& environment_;
  std::vector<Placement> placements_;
  /// For each value, the last placement that reads it.
  std::vector<std::size_t> last_use_;
};

}  // namespace

std::vector<Part> partition(const ir::Graph& graph, const Environment& environment) {
  return Partitioner(graph, environment).compile_all();
}

}  // namespace ulna::runtime
