#pragma once

#include <mutex>

#include "internal.h"

namespace armnn {

/// A Session, with Arm NN's bindings, imported memory, debugging and profiling around it.
class LoadedNetwork {
 public:
  /// `tuning` is what the runtime's named options came to.
  LoadedNetwork(IOptimizedNetworkPtr network, const IRuntime::CreationOptions& options,
                const INetworkProperties& properties, ulna::Tuning tuning);

  /// `side` is Input or Output.
  const TensorInfo& info(LayerType side, LayerBindingId binding) const;
  void run(const InputTensors& inputs, const OutputTensors& outputs,
           const std::vector<unsigned>& imported_inputs, const std::vector<unsigned>& imported_outputs);

  /// Nothing if the memory is misaligned.
  std::optional<unsigned> import(LayerType side, LayerBindingId binding, const ConstTensor& tensor);
  void forget(LayerType side, unsigned imported);

  void set_debug_callback(DebugCallbackFunction callback);
  const std::shared_ptr<IProfiler>& profiler() const { return network_->GetProfiler(); }

 private:
  struct Side {
    UlnaBindings bindings;
    /// Whether the program asked that its memory never be copied.
    bool is_in_place;
    std::map<unsigned, std::pair<std::size_t, ulna::Tensor>> imported = {};
    unsigned next_import = 0;
  };

  Side& side_of(LayerType side) { return side == LayerType::Input ? inputs_ : outputs_; }
  std::size_t position_of(LayerType side, LayerBindingId binding) const;
  ulna::Tensor view(LayerType side, std::size_t position, const ConstTensor& tensor);
  std::vector<ulna::Tensor> gather(LayerType side, const auto& given, const std::vector<unsigned>& imported);
  std::vector<ulna::Tensor> aligned(LayerType side, std::vector<ulna::Tensor> tensors);
  ulna::Session open(const IRuntime::CreationOptions& options, ulna::Tuning tuning);
  void observe(std::string_view value, const ulna::Tensor& tensor);

  IOptimizedNetworkPtr network_;
  const UlnaAccess::Optimized& optimized_;
  /// Guards the imports and the callback.
  std::mutex mutex_;
  Side inputs_;
  Side outputs_;
  DebugCallbackFunction debug_callback_;
  std::unique_ptr<std::pmr::memory_resource> memory_;
  ulna::Session session_;
};

}  // namespace armnn
