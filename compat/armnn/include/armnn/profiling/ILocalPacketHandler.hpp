// Arm's external profiling protocol is not spoken, so these names only let options compile.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "armnn/utility/IgnoreUnused.hpp"

namespace arm::pipe {

using ProfilingGuid = std::uint64_t;

class ILocalPacketHandler {
 public:
  virtual ~ILocalPacketHandler() = default;
};
using ILocalPacketHandlerSharedPtr = std::shared_ptr<ILocalPacketHandler>;

class IBackendProfiling {
 public:
  virtual ~IBackendProfiling() = default;
};

class IBackendProfilingContext {
 public:
  virtual ~IBackendProfilingContext() = default;
};

}  // namespace arm::pipe

namespace armnn::profiling {
using namespace ::arm::pipe;
}
