// Questions about one state of a graph.
#pragma once

#include "graph/graph.h"

namespace ulna::passes {

/// The positions of a state among a graph's inputs and outputs.
struct StatePorts {
  std::size_t input;
  std::size_t output;
};

/// As in "state h=hn".
std::string name_of_state(const ir::Graph& graph, StatePorts ports);

/// The node that makes the output; null if there is none.
const ir::Node* maker_of(const ir::Graph& graph, StatePorts ports);

/// The same ports as the branches of an If see them, if the If takes the input and makes the output.
std::optional<StatePorts> ports_in_branches(const ir::Graph& graph, StatePorts ports);

/// True if one branch of an If makes the state without its past, and the other gives an empty constant. That
/// is how Optimum's merged decoders say that the encoder's keys are made in the first step, and then stay.
bool is_made_once(const ir::Graph& graph, StatePorts ports);

/// The inputs that a user feeds. They come before those of the state.
inline std::size_t count_visible_inputs(const ir::Graph& graph) {
  return graph.inputs().size() - graph.state.size();
}

}  // namespace ulna::passes
