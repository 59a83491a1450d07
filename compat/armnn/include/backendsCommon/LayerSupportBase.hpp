#pragma once

#include "armnn/backends/ILayerSupport.hpp"

namespace armnn {

/// Refuses every layer.
class LayerSupportBase : public ILayerSupport {};

}  // namespace armnn
