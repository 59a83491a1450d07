// Shares a graph's nodes out among the backends, and compiles each one's parts.
#pragma once

#include "runtime/environment.h"

namespace ulna::runtime {

/// Consecutive nodes that one backend has compiled.
struct Part {
  std::string_view backend;
  /// Why no backend that the user named took the nodes; empty if one did.
  std::string fallback_reason;
  /// Values of the whole graph.
  std::vector<ir::ValueId> inputs;
  std::vector<ir::ValueId> outputs;
  std::unique_ptr<const backend::Executable> executable;
};

/// Each node goes to the first backend that supports it and whose compile succeeds. `graph` must be static.
std::vector<Part> partition(const ir::Graph& graph, const Environment& environment);

}  // namespace ulna::runtime
