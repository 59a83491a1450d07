#include "passes/passes.h"

namespace ulna::passes {
namespace {

Refs optimize_subgraphs(Match& match) {
  if (!match.op.traits().has_subgraphs) return {};
  const ir::Op optimized = match.op.with_subgraphs(
      [](ir::Subgraph& subgraph) { subgraph = std::make_shared<const Graph>(optimize(*subgraph)); });
  const auto present = std::ranges::find_if(match.in, [](Ref input) { return static_cast<bool>(input); });
  return present == match.in.end() ? Refs{} : present->graph().add_all(optimized, match.in);
}

}  // namespace

Graph optimize(const Graph& graph) {
  // First, while constants are still as the file has them: folding would hide what these rules look for.
  Graph result = rewrite_fully(graph, {absorb_weight_conversions});
  result = rewrite_fully(result, {drop_identities, fold_padding, fold_channel_affine, fold_clamp},
                         Graph::Lowering::full);
  return rewrite(result, std::array<Rule, 1>{optimize_subgraphs}).graph;
}

}  // namespace ulna::passes
