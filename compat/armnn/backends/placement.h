// The part of Optimize that shares layers out among vendors' backends.
#pragma once

#include "internal.h"

namespace armnn {

/// Offers each layer to the preferred backends in turn, and lets each vendor's backend rewrite the subgraphs
/// that it took. Afterwards a layer's GetBackendId names its vendor, or is undefined if the layer is left to
/// Ulna.
void place_layers(UlnaNetwork& network, const std::vector<BackendId>& preferences,
                  const ModelOptions& options, std::vector<std::string>& warnings);

}  // namespace armnn
