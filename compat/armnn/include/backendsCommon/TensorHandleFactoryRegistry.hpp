#pragma once

#include "armnn/backends/IMemoryManager.hpp"
#include "armnn/backends/ITensorHandleFactory.hpp"

namespace armnn {

using CopyAndImportFactoryPairs = std::map<ITensorHandleFactory::FactoryId, ITensorHandleFactory::FactoryId>;

/// The tensor handle factories and memory managers of one loaded network.
class TensorHandleFactoryRegistry {
 public:
  using FactoryId = ITensorHandleFactory::FactoryId;

  /// The first of each id is kept.
  void RegisterFactory(std::unique_ptr<ITensorHandleFactory> factory) {
    if (factory == nullptr) return;
    const FactoryId id = factory->GetId();
    factories_.try_emplace(id, std::move(factory));
  }
  void RegisterMemoryManager(std::shared_ptr<IMemoryManager> manager) {
    if (manager != nullptr) managers_.push_back(std::move(manager));
  }
  void RegisterCopyAndImportFactoryPair(const FactoryId& copying, const FactoryId& importing) {
    pairs_[copying] = importing;
  }

  /// Null if there is none.
  ITensorHandleFactory* GetFactory(const FactoryId& id) const {
    const auto found = factories_.find(id);
    return found == factories_.end() ? nullptr : found->second.get();
  }
  ITensorHandleFactory* GetFactory(const FactoryId& id, MemorySource source) const {
    ITensorHandleFactory* factory = GetFactory(id);
    return factory != nullptr && factory->GetImportFlags() == Combine(source) ? factory : nullptr;
  }
  FactoryId GetMatchingImportFactoryId(const FactoryId& copying) { return pairs_[copying]; }
  std::vector<std::shared_ptr<IMemoryManager>>& GetMemoryManagers() { return managers_; }

  /// The spelling is Arm NN's.
  void AquireMemory() {
    for (const auto& manager : managers_) manager->Acquire();
  }
  void ReleaseMemory() {
    for (const auto& manager : managers_) manager->Release();
  }

 private:
  std::vector<std::shared_ptr<IMemoryManager>> managers_;
  std::map<FactoryId, std::unique_ptr<ITensorHandleFactory>> factories_;
  CopyAndImportFactoryPairs pairs_;
};

}  // namespace armnn
