#pragma once

#include <mutex>

#include "armnn/Tensor.hpp"

namespace armnn {
namespace experimental {

/// Names the network of a concurrent run. The memory itself is the runtime's, which lends each run its own.
class IWorkingMemHandle {
 public:
  explicit IWorkingMemHandle(NetworkId network) : network_(network) {}

  NetworkId GetNetworkId() const { return network_; }
  void Allocate() { allocated_ = true; }
  void Free() { allocated_ = false; }
  bool IsAllocated() const { return allocated_; }

 private:
  NetworkId network_;
  bool allocated_ = false;
};

class IAsyncExecutionCallback {
 public:
  virtual ~IAsyncExecutionCallback() = default;
  virtual void Notify(Status status, InferenceTimingPair times) = 0;
};

using IAsyncExecutionCallbackPtr = std::shared_ptr<IAsyncExecutionCallback>;

}  // namespace experimental

using namespace experimental;

}  // namespace armnn
