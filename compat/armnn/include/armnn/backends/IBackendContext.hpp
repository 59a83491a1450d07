#pragma once

#include "armnn/IRuntime.hpp"

namespace armnn {

/// What a backend keeps for as long as a runtime lives.
class IBackendContext {
 public:
  virtual ~IBackendContext() = default;

  virtual bool BeforeLoadNetwork(NetworkId id) = 0;
  virtual bool AfterLoadNetwork(NetworkId id) = 0;
  virtual bool BeforeUnloadNetwork(NetworkId id) = 0;
  virtual bool AfterUnloadNetwork(NetworkId id) = 0;
  virtual bool AfterEnqueueWorkload(NetworkId) { return true; }

 protected:
  IBackendContext(const IRuntime::CreationOptions&) {}
};

using IBackendContextUniquePtr = std::unique_ptr<IBackendContext>;

/// What a backend makes of a network's model options.
class IBackendModelContext {
 public:
  virtual ~IBackendModelContext() = default;
};

}  // namespace armnn
