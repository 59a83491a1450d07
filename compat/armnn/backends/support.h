// Support queries, in both directions: a layer as the arguments of one, and those as a layer for Ulna to try.
#pragma once

#include "armnn/backends/ILayerSupport.hpp"
#include "internal.h"

namespace armnn {

/// Asks about a layer whose types are settled, as if it were of `type`, which has the same slots.
bool is_supported(const ILayerSupport& support, const IConnectableLayer& layer, LayerType type,
                  std::string& reason);

/// The answers of one of Ulna's backends or plug-ins.
ILayerSupportSharedPtr own_layer_support(const BackendId& id);

}  // namespace armnn
