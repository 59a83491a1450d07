#pragma once

#include <iostream>

#include "armnn/TypesUtils.hpp"
#include "armnn/Version.hpp"

#define ARMNN_FALLTHROUGH [[fallthrough]]

namespace armnn {

void ConfigureLogging(bool to_standard_output, bool to_debug_output, LogSeverity severity);

/// Whether CpuAcc has vector kernels, as it has on every CPU here.
inline bool NeonDetected() { return true; }

inline std::string GetVersion() { return ARMNN_VERSION; }

}  // namespace armnn

// It comes last because it includes this header too.
#include "armnn/Logging.hpp"
