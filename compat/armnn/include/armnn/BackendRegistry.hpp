#pragma once

#include <functional>
#include <mutex>
#include <unordered_map>

#include "armnn/BackendId.hpp"
#include "armnn/Optional.hpp"
#include "armnn/backends/ICustomAllocator.hpp"
#include "armnn/backends/IMemoryOptimizerStrategy.hpp"

namespace armnn {

class IBackendInternal;
using IBackendInternalUniquePtr = std::unique_ptr<IBackendInternal>;
using MemoryOptimizerStrategiesMapRef =
    std::unordered_map<BackendId, std::shared_ptr<IMemoryOptimizerStrategy>>;

/// Many threads may use one registry.
class BackendRegistry {
 public:
  using PointerType = IBackendInternalUniquePtr;
  using FactoryFunction = std::function<PointerType()>;
  using Allocators = std::unordered_map<BackendId, std::shared_ptr<ICustomAllocator>>;

  struct StaticRegistryInitializer {
    StaticRegistryInitializer(BackendRegistry& registry, const BackendId& id, FactoryFunction factory) {
      registry.Register(id, std::move(factory));
    }
  };

  virtual ~BackendRegistry() = default;

  /// Throws if the id is taken.
  virtual void Register(const BackendId& id, FactoryFunction factory);
  virtual void Deregister(const BackendId& id);
  virtual bool IsBackendRegistered(const BackendId& id) const;
  /// Throws if there is no such backend.
  virtual FactoryFunction GetFactory(const BackendId& id) const;
  virtual BackendIdSet GetBackendIds() const;
  std::size_t Size() const { return GetBackendIds().size(); }
  std::string GetBackendIdsAsString() const;

  void RegisterAllocator(const BackendId& id, std::shared_ptr<ICustomAllocator> allocator);
  void DeregisterAllocator(const BackendId& id);
  Allocators GetAllocators() const;

 protected:
  using FactoryStorage = std::unordered_map<BackendId, FactoryFunction>;
  static void Swap(BackendRegistry& registry, FactoryStorage& other);

 private:
  mutable std::mutex mutex_;
  FactoryStorage factories_;
  Allocators allocators_;
};

/// It also lists Ulna's own backends and the plug-ins that were loaded, whose objects only answer queries.
BackendRegistry& BackendRegistryInstance();

}  // namespace armnn
