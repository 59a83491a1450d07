// Cuts a graph wherever a shape or a branch depends on data, so that each piece can be compiled for static
// shapes.
#pragma once

#include "graph/graph.h"

namespace ulna::runtime {

/// Consecutive nodes, or one control-flow node that the runtime executes.
struct StageOutline {
  std::size_t first_node = 0;
  std::size_t end_node = 0;
  bool is_control_flow = false;
  /// Values from before the stage whose elements decide its shapes or branches.
  std::vector<ir::ValueId> deciding = {};
};

/// At least one stage, even for a graph without nodes.
std::vector<StageOutline> outline_stages(const ir::Graph& graph);

}  // namespace ulna::runtime
