#pragma once

#include <memory>

namespace armnn {

/// Has the memory of managed tensors: from when a network is loaded until it is unloaded.
class IMemoryManager {
 public:
  virtual ~IMemoryManager() = default;
  virtual void Acquire() = 0;
  virtual void Release() = 0;
};

using IMemoryManagerUniquePtr = std::unique_ptr<IMemoryManager>;

}  // namespace armnn
