// A folder of results that are slow to make, shared between processes. It is disposable: whatever is missing,
// damaged or unwritable is simply made again.
#pragma once

#include <optional>

#include "core/mapped_file.h"

namespace ulna::compiler {

/// Names an entry by a hash of everything that it depends on, which always includes this build of Ulna.
class CacheKey {
 public:
  CacheKey();

  CacheKey& add(std::span<const std::byte> bytes);
  CacheKey& add(std::string_view text) { return add(std::as_bytes(std::span(text))); }

  std::string name() const;

 private:
  std::array<std::uint64_t, 2> hash_{};
};

class DiskCache {
 public:
  /// The one that ULNA_CACHE names, or else `otherwise`, or else one in the user's cache folder. Absent if
  /// ULNA_CACHE is "off".
  static std::optional<DiskCache> from_environment(const std::filesystem::path& otherwise = {});

  /// Past `capacity` bytes, the entries that were used longest ago go.
  explicit DiskCache(std::filesystem::path folder, std::uintmax_t capacity = std::uintmax_t{2} << 30)
      : folder_(std::move(folder)), capacity_(capacity) {}

  /// The entry, mapped, if it is there and whole.
  std::optional<SharedBytes> find(const CacheKey& key) const;
  void store(const CacheKey& key, std::span<const std::byte> bytes);

 private:
  bool is_private() const;
  void trim();

  std::filesystem::path folder_;
  std::uintmax_t capacity_;
  /// What may be stored before the folder's size is looked at again.
  std::uintmax_t room_ = 0;
};

}  // namespace ulna::compiler
