#pragma once

#include <cstdlib>
#include <filesystem>

namespace ulna::testing {

/// Points the disk cache, which is off in tests, at an empty folder.
class TemporaryCache {
 public:
  TemporaryCache() {
    std::string name = (std::filesystem::temp_directory_path() / "ulna-XXXXXX").string();
    folder = mkdtemp(name.data());
    setenv("ULNA_CACHE", folder.c_str(), 1);
  }
  TemporaryCache(const TemporaryCache&) = delete;
  TemporaryCache& operator=(const TemporaryCache&) = delete;
  ~TemporaryCache() {
    setenv("ULNA_CACHE", "off", 1);
    std::filesystem::remove_all(folder);
  }

  std::filesystem::path folder;
};

}  // namespace ulna::testing
