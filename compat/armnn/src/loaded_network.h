#pragma once

#include <list>
#include <mutex>

#include "dma_buf.h"
#include "internal.h"

namespace armnn {

/// A Session, with Arm NN's bindings, imported memory, debugging and profiling around it.
class LoadedNetwork {
 public:
  /// `gpu` is what the runtime's named options came to.
  LoadedNetwork(IOptimizedNetworkPtr network, const IRuntime::CreationOptions& options,
                const INetworkProperties& properties, const ulna::OpenClOptions& gpu);

  /// `side` is Input or Output.
  const TensorInfo& info(LayerType side, LayerBindingId binding) const;
  void run(const InputTensors& inputs, const OutputTensors& outputs,
           const std::vector<unsigned>& imported_inputs, const std::vector<unsigned>& imported_outputs);

  /// Nothing if the memory is misaligned.
  std::optional<unsigned> import(LayerType side, LayerBindingId binding, const ConstTensor& tensor,
                                 MemorySource source);
  void forget(LayerType side, unsigned imported);

  void set_debug_callback(DebugCallbackFunction callback);
  const std::shared_ptr<IProfiler>& profiler() const { return network_->GetProfiler(); }

 private:
  /// The caller's memory for the port at a position.
  struct Memory {
    std::size_t position;
    ulna::Tensor tensor;
    std::shared_ptr<const DmaBuf> dma_buf = {};
  };
  struct Side {
    UlnaBindings bindings;
    MemorySource source;
    /// Whether the program asked that its memory never be copied.
    bool is_in_place;
    std::map<unsigned, Memory> imported = {};
    unsigned next_import = 0;
  };

  Side& side_of(LayerType side) { return side == LayerType::Input ? inputs_ : outputs_; }
  std::size_t position_of(LayerType side, LayerBindingId binding) const;
  Memory view(LayerType side, LayerBindingId binding, const ConstTensor& tensor, MemorySource source);
  std::vector<ulna::Tensor> gather(LayerType side, const auto& given, const std::vector<unsigned>& imported,
                                   std::list<DmaBuf::Access>& accesses);
  std::vector<ulna::Tensor> aligned(LayerType side, std::vector<ulna::Tensor> tensors);
  ulna::Session open(const IRuntime::CreationOptions& options, const ulna::OpenClOptions& gpu);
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
