#pragma once

#include <condition_variable>
#include <mutex>
#include <queue>
#include <thread>
#include <unordered_map>

#include "armnn/IRuntime.hpp"

namespace armnn::experimental {

/// Runs networks in the background, the highest priority first.
class Threadpool {
 public:
  using Handles = std::vector<std::shared_ptr<IWorkingMemHandle>>;

  Threadpool(std::size_t threads, IRuntime* runtime, const Handles& handles);
  ~Threadpool();

  void LoadMemHandles(const Handles& handles);
  void UnloadMemHandles(NetworkId network);
  /// The tensors' memory must last until the callback is notified.
  void Schedule(NetworkId network, const InputTensors& inputs, const OutputTensors& outputs,
                QosExecPriority priority, IAsyncExecutionCallbackPtr callback);
  /// Finishes what was scheduled.
  void TerminateThreadPool() noexcept;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace armnn::experimental
