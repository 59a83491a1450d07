// Backends in shared libraries.
#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

namespace armnn {

/// Keeps the backends and plug-ins of one folder registered for as long as it lives. Their code stays loaded,
/// because a network may still hold a blob of theirs.
class DynamicBackends {
 public:
  DynamicBackends() = default;
  /// Warns of each library that it refuses.
  explicit DynamicBackends(const std::filesystem::path& folder);

  std::vector<std::string> ids() const;
  const std::vector<std::string>& refusals() const { return refusals_; }

  class Registration;

 private:
  std::vector<std::shared_ptr<const Registration>> registrations_;
  std::vector<std::string> refusals_;
};

}  // namespace armnn
