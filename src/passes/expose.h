// Changes which values a graph gives. These come before the other passes, which never fuse an output away.
#pragma once

#include "graph/graph.h"

namespace ulna::passes {

/// The graph with these values as its visible outputs. It keeps its state.
ir::Graph with_outputs(const ir::Graph& graph, std::span<const ir::Output> outputs);

std::vector<ir::Output> visible_outputs_of(const ir::Graph& graph);
/// A name may be that of an output, of an inner value, or of a node, which stands for its first result.
std::vector<ir::Output> find_values(const ir::Graph& graph, std::span<const std::string> names);

/// The results of the file's nodes that are computed from the inputs and needed for the outputs, in order.
std::vector<ir::ValueId> source_results(const ir::Graph& graph);
/// The file's node that gives one of those.
ir::Origin source_of(const ir::Graph& graph, ir::ValueId value);

}  // namespace ulna::passes
