// What a vendor implements to add a backend. docs/armnn-backends.md says how Ulna drives it.
#pragma once

#include "armnn/IRuntime.hpp"
#include "armnn/backends/IBackendContext.hpp"
#include "armnn/backends/ILayerSupport.hpp"
#include "armnn/backends/IMemoryManager.hpp"
#include "armnn/backends/ITensorHandleFactory.hpp"
#include "armnn/backends/OptimizationViews.hpp"
#include "armnn/backends/WorkloadFactory.hpp"
#include "armnn/utility/PolymorphicDowncast.hpp"

namespace armnn {

struct BackendVersion {
  constexpr BackendVersion() = default;
  constexpr BackendVersion(std::uint32_t major, std::uint32_t minor) : m_Major(major), m_Minor(minor) {}

  bool operator==(const BackendVersion& other) const { return *this <= other && other <= *this; }
  bool operator<=(const BackendVersion& other) const {
    return std::pair(m_Major, m_Minor) <= std::pair(other.m_Major, other.m_Minor);
  }
  bool operator>=(const BackendVersion& other) const { return other <= *this; }

  std::uint32_t m_Major = 0;
  std::uint32_t m_Minor = 0;
};

inline std::ostream& operator<<(std::ostream& stream, const BackendVersion& version) {
  return stream << '[' << version.m_Major << '.' << version.m_Minor << ']';
}

/// Where a call has several forms, Ulna calls the longest, and each falls back on a shorter one.
class IBackendInternal : public IBackend {
 public:
  using IBackendContextPtr = std::unique_ptr<IBackendContext>;
  using IBackendProfilingContextPtr = std::shared_ptr<::arm::pipe::IBackendProfilingContext>;
  using IBackendProfilingPtr = std::unique_ptr<::arm::pipe::IBackendProfiling>;
  using IBackendSpecificModelContextPtr = std::shared_ptr<IBackendModelContext>;
  using ILayerSupportSharedPtr = std::shared_ptr<ILayerSupport>;
  using IMemoryManagerSharedPtr = std::shared_ptr<IMemoryManager>;
  using IMemoryManagerUniquePtr = std::unique_ptr<IMemoryManager>;
  using IWorkloadFactoryPtr = std::unique_ptr<IWorkloadFactory>;

  static constexpr BackendVersion GetApiVersion() { return {1, 0}; }

  // ---- As a runtime starts

  /// Throws a BackendUnavailableException if its device is missing.
  virtual IBackendContextPtr CreateBackendContext(const IRuntime::CreationOptions&) const { return nullptr; }
  // NOLINTNEXTLINE(performance-unnecessary-value-param): the signature is Arm NN's.
  virtual bool UseCustomMemoryAllocator(std::shared_ptr<ICustomAllocator>, Optional<std::string&> reason) {
    if (reason) reason.value() = "it takes no custom allocator";
    return false;
  }
  virtual BackendCapabilities GetCapabilities() const { return BackendCapabilities(GetId()); }
  virtual unsigned GetNumberOfCacheFiles() const { return 0; }

  // ---- In Optimize

  virtual ILayerSupportSharedPtr GetLayerSupport() const = 0;
  virtual ILayerSupportSharedPtr GetLayerSupport(const ModelOptions&) const { return GetLayerSupport(); }

  virtual OptimizationViews OptimizeSubgraphView(const SubgraphView& subgraph) const {
    OptimizationViews views;
    views.AddUntouchedSubgraph(subgraph);
    return views;
  }
  virtual OptimizationViews OptimizeSubgraphView(const SubgraphView& subgraph, const ModelOptions&) const {
    return OptimizeSubgraphView(subgraph);
  }

  // ---- In LoadNetwork, for a backend with tensor handle factories

  virtual std::vector<ITensorHandleFactory::FactoryId> GetHandleFactoryPreferences() const { return {}; }
  bool SupportsTensorAllocatorAPI() const { return !GetHandleFactoryPreferences().empty(); }
  ITensorHandleFactory::FactoryId GetBackwardCompatibleFavoriteHandleFactory() const {
    return SupportsTensorAllocatorAPI() ? GetHandleFactoryPreferences()[0]
                                        : ITensorHandleFactory::LegacyFactoryId;
  }

  virtual IWorkloadFactoryPtr CreateWorkloadFactory(TensorHandleFactoryRegistry&) const { return nullptr; }
  virtual IWorkloadFactoryPtr CreateWorkloadFactory(TensorHandleFactoryRegistry& registry,
                                                    const ModelOptions&) const {
    return CreateWorkloadFactory(registry);
  }
  virtual IWorkloadFactoryPtr CreateWorkloadFactory(TensorHandleFactoryRegistry& registry,
                                                    const ModelOptions& options, MemorySourceFlags,
                                                    MemorySourceFlags) const {
    return CreateWorkloadFactory(registry, options);
  }
  virtual void RegisterTensorHandleFactories(TensorHandleFactoryRegistry&) {}
  virtual void RegisterTensorHandleFactories(TensorHandleFactoryRegistry& registry, MemorySourceFlags,
                                             MemorySourceFlags) {
    RegisterTensorHandleFactories(registry);
  }

  // ---- In LoadNetwork, for one without

  virtual IMemoryManagerUniquePtr CreateMemoryManager() const { return nullptr; }
  virtual IWorkloadFactoryPtr CreateWorkloadFactory(
      const IMemoryManagerSharedPtr& manager = nullptr) const = 0;
  virtual IWorkloadFactoryPtr CreateWorkloadFactory(const IMemoryManagerSharedPtr& manager,
                                                    const ModelOptions&) const {
    return CreateWorkloadFactory(manager);
  }

  // ---- Not called by Ulna

  virtual IBackendSpecificModelContextPtr CreateBackendSpecificModelContext(const ModelOptions&) const {
    return nullptr;
  }
  virtual IBackendProfilingContextPtr CreateBackendProfilingContext(const IRuntime::CreationOptions&,
                                                                    IBackendProfilingPtr&) {
    return nullptr;
  }
  virtual std::unique_ptr<ICustomAllocator> GetDefaultAllocator() const {
    throw Exception("the backend has no default allocator");
  }
  virtual ExecutionData CreateExecutionData(WorkingMemDescriptor& memory) const { return {&memory}; }
  virtual void UpdateExecutionData(ExecutionData& data, WorkingMemDescriptor& memory) const {
    data.m_Data = &memory;
  }
};

using IBackendInternalUniquePtr = std::unique_ptr<IBackendInternal>;

}  // namespace armnn
