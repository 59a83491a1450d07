// The part of LoadNetwork that makes vendors' workloads, and hands them to Ulna as nodes of its graph.
#pragma once

#include "backends/plugin/hosted.h"
#include "internal.h"

namespace armnn {

/// Makes the layer lower to one node that calls `kernel`.
void host_in(Layer& layer, const std::string& title, decltype(ulna::plugin::Hosted::kernel) kernel);

/// The graph of a network whose layers are placed. Each subgraph of a vendor's is one node, which owns its
/// workloads. A Session runs those if its options name `hosted_backend`.
ulna::Graph load_workloads(UlnaNetwork network, const ModelOptions& options);

}  // namespace armnn
