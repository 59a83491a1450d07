#include "device.h"

#include "backends/plugin/hosted.h"
#include "registry.h"

namespace armnn {

Device::Device(const IRuntime::CreationOptions& options) {
  if (!options.m_DynamicBackendsPath.empty()) dynamic_ = DynamicBackends(options.m_DynamicBackendsPath);
  for (const BackendId& id : vendor_ids()) {
    try {
      const IBackendInternalUniquePtr backend = make_backend(id);
      guarded(id, "start", [&] {
        if (auto context = backend->CreateBackendContext(options)) contexts_[id] = std::move(context);
        const auto allocator = options.m_CustomAllocatorMap.find(id);
        if (allocator == options.m_CustomAllocatorMap.end()) return;
        std::string reason;
        const bool is_used = backend->UseCustomMemoryAllocator(allocator->second, reason);
        ulna::require(is_used, "{}", reason);
        BackendRegistryInstance().RegisterAllocator(with_allocators_.emplace_back(id), allocator->second);
      });
    } catch (const ulna::Error& error) {
      obstacles_[id] = error.what();
    }
  }
}

Device::~Device() {
  for (const BackendId& id : with_allocators_) BackendRegistryInstance().DeregisterAllocator(id);
}

const BackendIdSet& Device::GetSupportedBackends() const {
  // Not before it is asked for, since finding out whether a GPU works takes time.
  std::call_once(listed_, [&] {
    supported_ = BackendRegistryInstance().GetBackendIds();
    for (const auto& [id, obstacle] : obstacles_) supported_.erase(id);
  });
  return supported_;
}

std::vector<BackendId> Device::choose(const std::vector<BackendId>& preferences, Settings& settings) const {
  std::vector<BackendId> chosen;
  settings.session.backends.clear();
  for (const BackendId& id : preferences) {
    const std::string obstacle = obstacles_.contains(id) ? obstacles_.at(id)
                                 : is_vendor(id)         ? ""
                                                         : add_own_backend(id, settings.session);
    if (!obstacle.empty()) {
      settings.warnings.push_back(warn_of_no_effect(text("the backend {}", id.Get()), obstacle));
    } else if (std::ranges::count(chosen, id) == 0) {
      chosen.push_back(id);
    }
  }
  if (chosen.empty()) {
    std::set<std::string> names;
    for (const BackendId& id : GetSupportedBackends()) names.insert(id.Get());
    std::string message =
        text("none of the preferred backends is available; there are {}", ulna::join(names));
    for (const auto& [id, obstacle] : obstacles_) message += "\n  " + obstacle;
    for (const std::string& refusal : dynamic_.refusals()) message += "\n  " + refusal;
    throw InvalidArgumentException(message);
  }
  if (std::ranges::any_of(chosen, is_vendor))
    settings.session.backends.emplace_back(ulna::plugin::hosted_backend);
  return chosen;
}

bool Device::notify(bool (IBackendContext::*event)(NetworkId), NetworkId network) const {
  bool succeeded = true;
  for (const auto& entry : contexts_) {
    try {
      // Arm NN also ignores what they return.
      guarded(entry.first, "update its context", [&] { (*entry.second.*event)(network); });
    } catch (const ulna::Error& error) {
      ARMNN_LOG(error) << error.what();
      succeeded = false;
    }
  }
  return succeeded;
}

}  // namespace armnn
