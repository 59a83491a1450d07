// Loading optimized networks and running them.
#pragma once

#include <map>

#include "armnn/IGpuAccTunedParameters.hpp"
#include "armnn/INetwork.hpp"
#include "armnn/IWorkingMemHandle.hpp"
#include "armnn/backends/ICustomAllocator.hpp"
#include "armnn/backends/IMemoryOptimizerStrategy.hpp"
#include "armnn/backends/ITensorHandle.hpp"
#include "armnn/profiling/ILocalPacketHandler.hpp"

namespace armnn {

class IRuntime;
using IRuntimePtr = std::unique_ptr<IRuntime, void (*)(IRuntime*)>;

/// Every network can run concurrently, and reads and writes the caller's memory in place.
struct INetworkProperties {
  INetworkProperties(bool async, MemorySource input_source, MemorySource output_source,
                     bool profiling = false,
                     ProfilingDetailsMethod details = ProfilingDetailsMethod::Undefined,
                     bool external_memory = false)
      : m_ImportEnabled(input_source != MemorySource::Undefined),
        m_ExportEnabled(output_source != MemorySource::Undefined),
        m_AsyncEnabled(async),
        m_ProfilingEnabled(profiling),
        m_OutputNetworkDetailsMethod(details),
        m_InputSource(input_source),
        m_OutputSource(output_source),
        m_ExternalMemoryManagementEnabled(external_memory) {}
  /// The form of 25.02.
  INetworkProperties(MemorySource input_source, MemorySource output_source, bool profiling = false,
                     ProfilingDetailsMethod details = ProfilingDetailsMethod::Undefined,
                     bool external_memory = false)
      : INetworkProperties(false, input_source, output_source, profiling, details, external_memory) {}
  /// The form of 20.08.
  INetworkProperties(bool imports = false, bool exports = false)
      : INetworkProperties(false, imports ? MemorySource::Malloc : MemorySource::Undefined,
                           exports ? MemorySource::Malloc : MemorySource::Undefined) {}

  bool m_ImportEnabled;
  bool m_ExportEnabled;
  bool m_AsyncEnabled;
  bool m_ProfilingEnabled;
  ProfilingDetailsMethod m_OutputNetworkDetailsMethod;
  MemorySource m_InputSource;
  MemorySource m_OutputSource;
  bool m_ExternalMemoryManagementEnabled;
};

/// Many threads may use one runtime.
class IRuntime {
 public:
  struct CreationOptions {
    /// Arm's external profiling protocol is not spoken, so turning it on only warns.
    struct ExternalProfilingOptions {
      bool m_EnableProfiling = false;
      bool m_TimelineEnabled = false;
      std::string m_OutgoingCaptureFile;
      std::string m_IncomingCaptureFile;
      bool m_FileOnly = false;
      std::uint32_t m_CapturePeriod = LOWEST_CAPTURE_PERIOD;
      std::string m_FileFormat = "binary";
      std::vector<::arm::pipe::ILocalPacketHandlerSharedPtr> m_LocalPacketHandlers;
    };

    IGpuAccTunedParametersPtr m_GpuAccTunedParameters;
    bool m_EnableGpuProfiling = false;
    /// The one folder from which backends and plug-ins are loaded. Where Arm NN's build named one with this
    /// macro, the program's does.
#ifdef DYNAMIC_BACKEND_PATHS
    std::string m_DynamicBackendsPath = DYNAMIC_BACKEND_PATHS;
#else
    std::string m_DynamicBackendsPath;
#endif
    bool m_ProtectedMode = false;
    std::map<BackendId, std::shared_ptr<ICustomAllocator>> m_CustomAllocatorMap;
    std::map<BackendId, std::shared_ptr<IMemoryOptimizerStrategy>> m_MemoryOptimizerStrategyMap;
    ExternalProfilingOptions m_ProfilingOptions;
    std::vector<BackendOptions> m_BackendOptions;
  };

  static IRuntime* CreateRaw(const CreationOptions& options);
  static IRuntimePtr Create(const CreationOptions& options) { return {CreateRaw(options), Destroy}; }
  static void Destroy(IRuntime* runtime);

  const IDeviceSpec& GetDeviceSpec() const;

  Status LoadNetwork(NetworkId& id, IOptimizedNetworkPtr network);
  Status LoadNetwork(NetworkId& id, IOptimizedNetworkPtr network, std::string& error,
                     const INetworkProperties& properties = {});
  Status UnloadNetwork(NetworkId id);

  TensorInfo GetInputTensorInfo(NetworkId id, LayerBindingId binding) const;
  TensorInfo GetOutputTensorInfo(NetworkId id, LayerBindingId binding) const;

  /// Blocks until the outputs are written.
  Status EnqueueWorkload(NetworkId id, const InputTensors& inputs, const OutputTensors& outputs,
                         const std::vector<ImportedInputId>& imported_inputs = {},
                         const std::vector<ImportedOutputId>& imported_outputs = {});

  /// Binds memory for later runs. Dma-buf and Gralloc are refused, and misaligned memory gets no id.
  std::vector<ImportedInputId> ImportInputs(NetworkId id, const InputTensors& inputs,
                                            MemorySource source = MemorySource::Undefined);
  std::vector<ImportedOutputId> ImportOutputs(NetworkId id, const OutputTensors& outputs,
                                              MemorySource source = MemorySource::Undefined);
  void ClearImportedInputs(NetworkId id, const std::vector<ImportedInputId>& imported);
  void ClearImportedOutputs(NetworkId id, const std::vector<ImportedOutputId>& imported);

  std::unique_ptr<IWorkingMemHandle> CreateWorkingMemHandle(NetworkId id);
  Status Execute(IWorkingMemHandle& handle, const InputTensors& inputs, const OutputTensors& outputs,
                 const std::vector<ImportedInputId>& imported_inputs = {},
                 const std::vector<ImportedOutputId>& imported_outputs = {}) {
    return EnqueueWorkload(handle.GetNetworkId(), inputs, outputs, imported_inputs, imported_outputs);
  }

  /// Null if there is no such network.
  std::shared_ptr<IProfiler> GetProfiler(NetworkId id) const;
  /// For a network that was optimized with debugging on.
  void RegisterDebugCallback(NetworkId id, const DebugCallbackFunction& callback);

 private:
  struct State;
  explicit IRuntime(const CreationOptions& options);
  ~IRuntime();

  std::unique_ptr<State> state_;
};

}  // namespace armnn
