#pragma once

#include <memory>
#include <ostream>
#include <set>
#include <string>
#include <unordered_set>
#include <vector>

#include "Types.hpp"

namespace armnn {

class BackendId {
 public:
  BackendId() : BackendId(Compute::Undefined) {}
  BackendId(std::string name) : name_(std::move(name)) {}
  BackendId(const char* name) : name_(name) {}
  BackendId(Compute device) : name_(GetComputeDeviceAsCString(device)) {}

  const std::string& Get() const { return name_; }
  operator std::string() const { return name_; }
  bool IsCpuRef() const { return *this == Compute::CpuRef; }
  bool IsEmpty() const { return name_.empty(); }
  bool IsUndefined() const { return *this == Compute::Undefined; }

  template <typename Other>
  bool operator==(const Other& other) const {
    return name_ == BackendId(other).name_;
  }
  template <typename Other>
  bool operator!=(const Other& other) const {
    return !(*this == other);
  }
  bool operator<(const BackendId& other) const { return name_ < other.name_; }

 private:
  std::string name_;
};

}  // namespace armnn

template <>
struct std::hash<armnn::BackendId> {
  std::size_t operator()(const armnn::BackendId& id) const noexcept {
    return std::hash<std::string>()(id.Get());
  }
};

namespace armnn {

using BackendIdVector = std::vector<BackendId>;
using BackendIdSet = std::unordered_set<BackendId>;

inline std::ostream& operator<<(std::ostream& stream, const BackendId& id) { return stream << id.Get(); }

template <template <typename...> class Container, typename... Rest>
std::ostream& operator<<(std::ostream& stream, const Container<BackendId, Rest...>& ids) {
  stream << '[';
  for (const BackendId& id : ids) stream << id << ' ';
  return stream << ']';
}

class IBackend {
 public:
  virtual ~IBackend() = default;
  virtual const BackendId& GetId() const = 0;
};

using IBackendSharedPtr = std::shared_ptr<IBackend>;
using IBackendUniquePtr = std::unique_ptr<IBackend, void (*)(IBackend*)>;

class IDeviceSpec {
 public:
  virtual ~IDeviceSpec() = default;
  /// Ulna's own backends that this machine can run, and the others that the runtime could start.
  virtual const BackendIdSet& GetSupportedBackends() const = 0;
};

}  // namespace armnn
