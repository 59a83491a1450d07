#include "registry.h"

#include "armnn/BackendHelper.hpp"
#include "support.h"

namespace armnn {
namespace {

/// One of Ulna's backends, for programs that ask the registry about it.
class OwnBackend final : public IBackendInternal {
 public:
  explicit OwnBackend(BackendId id) : id_(std::move(id)) {}

  const BackendId& GetId() const override { return id_; }
  ILayerSupportSharedPtr GetLayerSupport() const override { return own_layer_support(id_); }
  IWorkloadFactoryPtr CreateWorkloadFactory(const IMemoryManagerSharedPtr&) const override {
    throw UnimplementedException(text("{} is one of Ulna's backends, which have no workloads", id_.Get()));
  }
  BackendCapabilities GetCapabilities() const override {
    BackendCapabilities capabilities(id_, {{"ProtectedContentAllocation", false}, {"AllOrNothing", false}});
    for (const char* name :
         {"NonConstWeights", "AsyncExecution", "ConstantTensorsAsInputs", "PreImportIOTensors",
          "ExternallyManagedMemory", "MultiAxisPacking", "SingleAxisPacking", "HasFp16"})
      capabilities.AddOption({name, true});
    return capabilities;
  }

 private:
  BackendId id_;
};

/// Its base class holds the vendors' backends. Ulna's own are tried only when someone asks for them.
class ProcessRegistry final : public BackendRegistry {
 public:
  void Register(const BackendId& id, FactoryFunction factory) override {
    const auto is_called_so = [&](const compat::BackendName& name) {
      return name.theirs == id.Get() || name.ours == id.Get();
    };
    check_argument(std::ranges::none_of(compat::backend_names, is_called_so) && plugin(id).empty(),
                   "{} is the name of one of Ulna's backends", id.Get());
    BackendRegistry::Register(id, std::move(factory));
  }
  bool IsBackendRegistered(const BackendId& id) const override {
    ulna::Options unused;
    return BackendRegistry::IsBackendRegistered(id) || add_own_backend(id, unused).empty();
  }
  FactoryFunction GetFactory(const BackendId& id) const override {
    if (is_vendor(id) || !IsBackendRegistered(id)) return BackendRegistry::GetFactory(id);
    return [id] { return std::make_unique<OwnBackend>(id); };
  }
  BackendIdSet GetBackendIds() const override {
    BackendIdSet ids = vendor_ids();
    for (const compat::BackendName& name : compat::backend_names) {
      if (compat::find_backend(name.ours).obstacle.empty()) ids.emplace(std::string(name.theirs));
    }
    const std::scoped_lock lock(plugins_mutex_);
    for (const auto& [id, path] : plugins_) ids.insert(id);
    return ids;
  }

  std::filesystem::path plugin(const BackendId& id) const {
    const std::scoped_lock lock(plugins_mutex_);
    const auto found = plugins_.find(id);
    return found == plugins_.end() ? std::filesystem::path() : found->second;
  }
  void set_plugin(const BackendId& id, const std::filesystem::path& path) {
    const std::scoped_lock lock(plugins_mutex_);
    plugins_.erase(id);
    if (!path.empty()) plugins_.emplace(id, path);
  }

 private:
  mutable std::mutex plugins_mutex_;
  std::map<BackendId, std::filesystem::path> plugins_;
};

ProcessRegistry& process_registry() {
  // It is never destroyed, because a static runtime that was made before it still deregisters from it.
  static auto* const registry = new ProcessRegistry;
  return *registry;
}

}  // namespace

void BackendRegistry::Register(const BackendId& id, FactoryFunction factory) {
  check_argument(factory != nullptr, "the factory of {} is null", id.Get());
  const std::scoped_lock lock(mutex_);
  check_argument(!factories_.contains(id), "{} is already registered", id.Get());
  factories_[id] = std::move(factory);
}

void BackendRegistry::Deregister(const BackendId& id) {
  const std::scoped_lock lock(mutex_);
  factories_.erase(id);
  allocators_.erase(id);
}

bool BackendRegistry::IsBackendRegistered(const BackendId& id) const {
  const std::scoped_lock lock(mutex_);
  return factories_.contains(id);
}

BackendRegistry::FactoryFunction BackendRegistry::GetFactory(const BackendId& id) const {
  const std::scoped_lock lock(mutex_);
  check_argument(factories_.contains(id), "there is no backend {}", id.Get());
  return factories_.at(id);
}

BackendIdSet BackendRegistry::GetBackendIds() const {
  const std::scoped_lock lock(mutex_);
  BackendIdSet ids;
  for (const auto& [id, factory] : factories_) ids.insert(id);
  return ids;
}

std::string BackendRegistry::GetBackendIdsAsString() const {
  std::vector<std::string> names;
  for (const BackendId& id : GetBackendIds()) names.push_back(id.Get());
  std::ranges::sort(names);
  return ulna::join(names);
}

void BackendRegistry::RegisterAllocator(const BackendId& id, std::shared_ptr<ICustomAllocator> allocator) {
  const std::scoped_lock lock(mutex_);
  allocators_[id] = std::move(allocator);
}

void BackendRegistry::DeregisterAllocator(const BackendId& id) {
  const std::scoped_lock lock(mutex_);
  allocators_.erase(id);
}

BackendRegistry::Allocators BackendRegistry::GetAllocators() const {
  const std::scoped_lock lock(mutex_);
  return allocators_;
}

void BackendRegistry::Swap(BackendRegistry& registry, FactoryStorage& other) {
  const std::scoped_lock lock(registry.mutex_);
  registry.factories_.swap(other);
}

BackendRegistry& BackendRegistryInstance() { return process_registry(); }

bool is_vendor(const BackendId& id) { return process_registry().BackendRegistry::IsBackendRegistered(id); }
BackendIdSet vendor_ids() { return process_registry().BackendRegistry::GetBackendIds(); }
void set_plugin(const BackendId& id, const std::filesystem::path& path) {
  process_registry().set_plugin(id, path);
}

IBackendInternalUniquePtr make_backend(const BackendId& id) {
  return guarded(id, "start", [&] {
    IBackendInternalUniquePtr backend = process_registry().GetFactory(id)();
    ulna::require(backend != nullptr, "its factory gave null");
    return backend;
  });
}

std::string add_own_backend(const BackendId& id, ulna::Options& options) {
  const std::filesystem::path plugin = process_registry().plugin(id);
  const auto [name, obstacle] =
      plugin.empty() ? compat::find_backend(id.Get()) : compat::Backend{id.Get(), ""};
  if (!obstacle.empty() || std::ranges::count(options.backends, name) > 0) return obstacle;
  options.backends.push_back(name);
  if (!plugin.empty()) options.plugins.push_back(plugin);
  return {};
}

LayerSupportHandle GetILayerSupportByBackendId(const BackendId& backend) {
  if (!process_registry().IsBackendRegistered(backend)) return LayerSupportHandle(nullptr, backend);
  return LayerSupportHandle(process_registry().GetFactory(backend)()->GetLayerSupport(), backend);
}

Optional<const BackendOptions::BackendOption> GetCapability(const std::string& name,
                                                            const BackendId& backend) {
  if (!process_registry().IsBackendRegistered(backend)) return {};
  return GetCapability(name, process_registry().GetFactory(backend)()->GetCapabilities());
}

unsigned GetNumberOfCacheFiles(const BackendId& backend) {
  return is_vendor(backend) ? process_registry().GetFactory(backend)()->GetNumberOfCacheFiles() : 0;
}

}  // namespace armnn
