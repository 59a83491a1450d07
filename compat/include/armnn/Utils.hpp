#pragma once

#include "armnn/Logging.hpp"
#include "armnn/Version.hpp"

namespace armnn {

inline std::string GetVersion() { return ARMNN_VERSION; }

}  // namespace armnn
