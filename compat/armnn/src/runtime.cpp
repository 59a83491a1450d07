// IRuntime.
#include "device.h"
#include "loaded_network.h"

namespace armnn {
namespace {

/// Why memory from `source` is refused. Empty if it is not.
std::string refusal_of(MemorySource source) {
  if (source == MemorySource::Undefined || source == MemorySource::Malloc || source == MemorySource::DmaBuf)
    return {};
  const char* name = source == MemorySource::Gralloc ? "Gralloc" : "DmaBufProtected";
  return text("Ulna does not take {} memory; map the buffer, and give it as Malloc", name);
}

void require_known_memory(MemorySource source) {
  if (const std::string refusal = refusal_of(source); !refusal.empty()) throw MemoryImportException(refusal);
}

std::vector<unsigned> import_all(LoadedNetwork& network, LayerType side, const auto& tensors,
                                 MemorySource source) {
  require_known_memory(source);
  std::vector<unsigned> ids;
  ids.reserve(tensors.size());
  translated<InvalidArgumentException>([&] {
    for (const auto& [binding, tensor] : tensors) {
      if (const std::optional<unsigned> id = network.import(side, binding, tensor, source))
        ids.push_back(*id);
    }
  });
  return ids;
}

}  // namespace

struct IRuntime::State {
  explicit State(const CreationOptions& given) : options(given), device(given) {}

  /// Null if there is none. A run keeps its network alive.
  std::shared_ptr<LoadedNetwork> find(NetworkId id) {
    const std::scoped_lock lock(mutex);
    const auto found = networks.find(id);
    return found == networks.end() ? nullptr : found->second;
  }
  std::shared_ptr<LoadedNetwork> get(NetworkId id) {
    std::shared_ptr<LoadedNetwork> network = find(id);
    check_argument(network != nullptr, "no network is loaded with the id {}", id);
    return network;
  }

  CreationOptions options;
  Device device;
  Settings settings;
  std::mutex mutex;
  std::map<NetworkId, std::shared_ptr<LoadedNetwork>> networks;
  std::atomic<NetworkId> next_id = 0;
};

IRuntime::IRuntime(const CreationOptions& options) {
  check_argument(!options.m_ProtectedMode, "Ulna has no protected mode");
  for (const auto& [backend, allocator] : options.m_CustomAllocatorMap)
    check_argument(allocator != nullptr, "the custom allocator of {} is null", backend.Get());
  state_ = std::make_unique<State>(options);
  // A vendor's backend has been given its own.
  std::erase_if(state_->options.m_CustomAllocatorMap,
                [](const auto& entry) { return is_vendor(entry.first); });
  for (const auto& [backend, allocator] : state_->options.m_CustomAllocatorMap) {
    if (allocator->GetMemorySourceType() == MemorySource::DmaBuf)
      throw MemoryImportException(
          "a custom allocator cannot give DmaBuf memory; map the buffer, and give it as Malloc");
    require_known_memory(allocator->GetMemorySourceType());
  }
  if (options.m_GpuAccTunedParameters)
    state_->settings.session.opencl.tuning =
        static_cast<ulna::Tuning>(options.m_GpuAccTunedParameters->ulna_level());
  apply_options(options.m_BackendOptions, OptionPlace::runtime, state_->settings);
  if (options.m_ProfilingOptions.m_EnableProfiling || options.m_ProfilingOptions.m_TimelineEnabled)
    warn_of_no_effect("external profiling", compat::why::no_protocol);
  if (options.m_EnableGpuProfiling)
    warn_of_no_effect("m_EnableGpuProfiling", "the profiler times the GPU's steps in any case");
}

// NOLINTNEXTLINE(bugprone-exception-escape): only logging can throw.
IRuntime::~IRuntime() {
  while (!state_->networks.empty()) UnloadNetwork(state_->networks.begin()->first);
}

const IDeviceSpec& IRuntime::GetDeviceSpec() const { return state_->device; }
IRuntime* IRuntime::CreateRaw(const CreationOptions& options) { return new IRuntime(options); }
void IRuntime::Destroy(IRuntime* runtime) { delete runtime; }

Status IRuntime::LoadNetwork(NetworkId& id, IOptimizedNetworkPtr network) {
  std::string logged;
  return LoadNetwork(id, std::move(network), logged);
}

Status IRuntime::LoadNetwork(NetworkId& id, IOptimizedNetworkPtr network, std::string& error,
                             const INetworkProperties& properties) {
  const HighResolutionClock start = now();
  try {
    ulna::require_argument(network != nullptr, "the optimized network is null");
    const std::string refusal = refusal_of(std::max(properties.m_InputSource, properties.m_OutputSource));
    ulna::require_supported(refusal.empty(), "{}", refusal);
    const NetworkId fresh = state_->next_id++;
    const auto notify = [&](auto event) {
      ulna::require(state_->device.notify(event, fresh), "a backend's context failed; the log says why");
    };
    notify(&IBackendContext::BeforeLoadNetwork);
    auto loaded = std::make_shared<LoadedNetwork>(std::move(network), state_->options, properties,
                                                  state_->settings.session.opencl);
    IProfiler& profiler = *loaded->profiler();
    if (properties.m_ProfilingEnabled) profiler.EnableProfiling(true);
    if (properties.m_OutputNetworkDetailsMethod != ProfilingDetailsMethod::Undefined)
      profiler.EnableNetworkDetailsToStdOut(properties.m_OutputNetworkDetailsMethod);
    UlnaAccess::record(profiler, UlnaAccess::Phase::load, start, now());
    notify(&IBackendContext::AfterLoadNetwork);
    const std::scoped_lock lock(state_->mutex);
    state_->networks.emplace(id = fresh, std::move(loaded));
    return Status::Success;
  } catch (const ulna::Error& failure) {
    error = failure.what();
    ARMNN_LOG(error) << error;
    return Status::Failure;
  }
}

Status IRuntime::UnloadNetwork(NetworkId id) {
  auto entry = (std::scoped_lock(state_->mutex), state_->networks.extract(id));
  if (entry.empty()) {
    ARMNN_LOG(warning) << "no network is loaded with the id " << id;
    return Status::Failure;
  }
  const bool began = state_->device.notify(&IBackendContext::BeforeUnloadNetwork, id);
  entry.mapped().reset();
  return state_->device.notify(&IBackendContext::AfterUnloadNetwork, id) && began ? Status::Success
                                                                                  : Status::Failure;
}

TensorInfo IRuntime::GetInputTensorInfo(NetworkId id, LayerBindingId binding) const {
  return state_->get(id)->info(LayerType::Input, binding);
}

TensorInfo IRuntime::GetOutputTensorInfo(NetworkId id, LayerBindingId binding) const {
  return state_->get(id)->info(LayerType::Output, binding);
}

Status IRuntime::EnqueueWorkload(NetworkId id, const InputTensors& inputs, const OutputTensors& outputs,
                                 const std::vector<ImportedInputId>& imported_inputs,
                                 const std::vector<ImportedOutputId>& imported_outputs) {
  const std::shared_ptr<LoadedNetwork> network = state_->find(id);
  if (!network) {
    ARMNN_LOG(error) << "no network is loaded with the id " << id;
    return Status::Failure;
  }
  const bool ran = translated<InvalidArgumentException>([&] {
    try {
      network->run(inputs, outputs, imported_inputs, imported_outputs);
      return true;
    } catch (const ulna::Error& error) {
      // As in Arm NN, a backend's failure is a status, and the caller's mistake an exception.
      if (error.kind() != ulna::ErrorKind::device) throw;
      ARMNN_LOG(error) << error.what();
      return false;
    }
  });
  return state_->device.notify(&IBackendContext::AfterEnqueueWorkload, id) && ran ? Status::Success
                                                                                  : Status::Failure;
}

std::vector<ImportedInputId> IRuntime::ImportInputs(NetworkId id, const InputTensors& inputs,
                                                    MemorySource source) {
  return import_all(*state_->get(id), LayerType::Input, inputs, source);
}

std::vector<ImportedOutputId> IRuntime::ImportOutputs(NetworkId id, const OutputTensors& outputs,
                                                      MemorySource source) {
  return import_all(*state_->get(id), LayerType::Output, outputs, source);
}

void IRuntime::ClearImportedInputs(NetworkId id, const std::vector<ImportedInputId>& imported) {
  for (const unsigned one : imported) state_->get(id)->forget(LayerType::Input, one);
}

void IRuntime::ClearImportedOutputs(NetworkId id, const std::vector<ImportedOutputId>& imported) {
  for (const unsigned one : imported) state_->get(id)->forget(LayerType::Output, one);
}

std::unique_ptr<IWorkingMemHandle> IRuntime::CreateWorkingMemHandle(NetworkId id) {
  return state_->find(id) ? std::make_unique<IWorkingMemHandle>(id) : nullptr;
}

std::shared_ptr<IProfiler> IRuntime::GetProfiler(NetworkId id) const {
  const std::shared_ptr<LoadedNetwork> network = state_->find(id);
  return network ? network->profiler() : nullptr;
}

void IRuntime::RegisterDebugCallback(NetworkId id, const DebugCallbackFunction& callback) {
  state_->get(id)->set_debug_callback(callback);
}

}  // namespace armnn
