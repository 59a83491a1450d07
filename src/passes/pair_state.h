#pragma once

#include "graph/graph.h"
#include "ulna/options.h"

namespace ulna::passes {

/// The graph with the chosen inputs and outputs as further state, which has no first value. Throws if a pair
/// does not exist or does not fit.
ir::Graph pair_state(const ir::Graph& graph, const StateOptions& options);

}  // namespace ulna::passes
