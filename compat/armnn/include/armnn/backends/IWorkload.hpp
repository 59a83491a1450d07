#pragma once

#include "armnn/Types.hpp"
#include "armnn/backends/WorkingMemDescriptor.hpp"
#include "armnn/profiling/ILocalPacketHandler.hpp"

namespace armnn {

/// One layer, ready to run on its backend.
class IWorkload {
 public:
  virtual ~IWorkload() = default;

  /// Is called once, when its tensors have their memory.
  virtual void PostAllocationConfigure() = 0;
  /// A network's workloads on one backend are never run by two threads at once.
  virtual void Execute() const = 0;
  virtual ::arm::pipe::ProfilingGuid GetGuid() const = 0;

  // Ulna calls none of the rest.

  virtual const std::string& GetName() const {
    static const std::string none;
    return none;
  }
  virtual void ExecuteAsync(ExecutionData&) { throw UnimplementedException("Ulna calls Execute"); }
  virtual bool SupportsTensorHandleReplacement() const { return false; }
  virtual void ReplaceInputTensorHandle(ITensorHandle*, unsigned) { throw UnimplementedException(); }
  virtual void ReplaceOutputTensorHandle(ITensorHandle*, unsigned) { throw UnimplementedException(); }
  virtual void RegisterDebugCallback(const DebugCallbackFunction&) {}
};

}  // namespace armnn
