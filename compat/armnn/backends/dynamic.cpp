#include "dynamic.h"

#include <dlfcn.h>

#include "abi/library.h"
#include "exports.h"
#include "registry.h"

namespace armnn {

class DynamicBackends::Registration {
 public:
  /// Without a factory, it is one of Ulna's plug-ins.
  Registration(BackendId id, std::filesystem::path path, const BackendRegistry::FactoryFunction& factory)
      : id(std::move(id)), path(std::move(path)) {
    ulna::require(!BackendRegistryInstance().IsBackendRegistered(this->id), "there is a backend {} already",
                  this->id.Get());
    factory ? BackendRegistryInstance().Register(this->id, factory) : set_plugin(this->id, this->path);
  }
  Registration(const Registration&) = delete;
  Registration& operator=(const Registration&) = delete;
  ~Registration() {
    BackendRegistryInstance().Deregister(id);
    set_plugin(id, {});
  }

  const BackendId id;
  const std::filesystem::path path;
};

namespace {

using Registration = DynamicBackends::Registration;

constexpr const char* host_symbol = STRINGIFY_VALUE(ULNA_ARMNN_HOST);

template <typename T>
T* symbol_of(void* library, const char* name) {
  void* address = dlsym(library, name);
  ulna::require(address != nullptr, "it does not export {}", name);
  return reinterpret_cast<T*>(address);
}

std::shared_ptr<const Registration> load_backend(const std::filesystem::path& path) {
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
  if (library == nullptr) ulna::fail(ulna::ErrorKind::io, "{}", dlerror());
  const std::shared_ptr<void> opened(library, dlclose);
  *symbol_of<const UlnaHost*>(library, host_symbol) = own_host();

  BackendVersion version;
  symbol_of<void(std::uint32_t*, std::uint32_t*)>(library, "GetVersion")(&version.m_Major, &version.m_Minor);
  constexpr BackendVersion own = IBackendInternal::GetApiVersion();
  ulna::require(version.m_Major == own.m_Major && version <= own,
                "it is for version {}.{} of the backend API, not {}.{}", version.m_Major, version.m_Minor,
                own.m_Major, own.m_Minor);
  const char* id = symbol_of<const char*()>(library, "GetBackendId")();
  ulna::require(id != nullptr && *id != '\0' && !BackendId(id).IsUndefined(), "it has no id");
  auto* const make = symbol_of<void*()>(library, "BackendFactory");
  return std::make_shared<Registration>(
      id, path, [make] { return IBackendInternalUniquePtr(static_cast<IBackendInternal*>(make())); });
}

/// Null for a library that is no backend. None of a library's code runs before it is known to be for Ulna.
std::shared_ptr<const Registration> load_library(const std::filesystem::path& path, const std::string& name) {
  const std::set<std::string> exports = exports_of(path);
  if (exports.contains("ulna_plugin_entry"))
    return std::make_shared<Registration>(ulna::abi::open_all({&path, 1}).front()->name, path, nullptr);
  const bool is_named_so = name.find("_backend.so") != std::string::npos;
  if (!is_named_so && !exports.contains("BackendFactory")) return nullptr;
  ulna::require(exports.contains("BackendFactory"), "it does not export BackendFactory");
  ulna::require(is_named_so, "a backend's file must be called VENDOR_NAME_backend.so");
  ulna::require(exports.contains(host_symbol),
                "it was built against Arm NN, or another release of Ulna; recompile it against this one's "
                "ulna-armnn headers, and do not hide its symbol {}",
                host_symbol);
  return load_backend(path);
}

/// Runtimes that name one folder share its backends.
std::shared_ptr<const Registration> shared_library(const std::filesystem::path& file) {
  static std::mutex mutex;
  static std::map<std::filesystem::path, std::weak_ptr<const Registration>> loaded;
  const std::filesystem::path path = std::filesystem::canonical(file);
  const std::scoped_lock lock(mutex);
  std::shared_ptr<const Registration> registration = loaded[path].lock();
  if (registration == nullptr) loaded[path] = registration = load_library(path, file.filename());
  return registration;
}

/// Whether it ends in ".so", or in that and a version.
bool is_library_name(std::string_view name) {
  return name.substr(0, name.find_last_not_of(".0123456789") + 1).ends_with(".so");
}

}  // namespace

DynamicBackends::DynamicBackends(const std::filesystem::path& folder) {
  const auto refuse = [&](const std::filesystem::path& path, std::string_view reason) {
    ARMNN_LOG(warning) << refusals_.emplace_back(text("{} is not loaded: {}", path.string(), reason));
  };
  std::error_code problem;
  std::set<std::filesystem::path> files;
  for (const auto& entry : std::filesystem::directory_iterator(folder, problem)) {
    if (is_library_name(entry.path().filename().string())) files.insert(entry.path());
  }
  if (problem) refuse(folder, problem.message());
  for (const std::filesystem::path& file : files) {
    try {
      if (auto registration = shared_library(file)) registrations_.push_back(std::move(registration));
    } catch (const std::exception& error) {
      refuse(file, error.what());
    } catch (...) {
      refuse(file, "it threw as it was asked for its id or version");
    }
  }
}

std::vector<std::string> DynamicBackends::ids() const {
  std::vector<std::string> ids;
  ids.reserve(registrations_.size());
  for (const auto& registration : registrations_) ids.push_back(registration->id.Get());
  return ids;
}

}  // namespace armnn
