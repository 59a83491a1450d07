// An entry's file holds its bytes and then their checksum, which also covers its name.
#include "compiler/disk_cache.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include "core/error.h"
#include "source_hash.h"
#include "ulna/unstable/replace_file.h"

namespace ulna::compiler {
namespace {

namespace fs = std::filesystem;
using Checksum = std::uint64_t;

constexpr std::string_view ending = ".ulna-cache";

Checksum checksum(const std::string& name, std::span<const std::byte> bytes) {
  return XXH3_64bits(bytes.data(), bytes.size()) ^ XXH3_64bits(name.data(), name.size());
}

std::string_view variable(const char* name) {
  const char* value = secure_getenv(name);
  return value == nullptr ? "" : value;
}

}  // namespace

CacheKey::CacheKey() { add(ULNA_SOURCE_HASH); }

CacheKey& CacheKey::add(std::span<const std::byte> bytes) {
  const XXH128_hash_t own = XXH3_128bits(bytes.data(), bytes.size());
  const std::array both{hash_[0], hash_[1], own.low64, own.high64};
  const XXH128_hash_t next = XXH3_128bits(both.data(), sizeof both);
  hash_ = {next.low64, next.high64};
  return *this;
}

std::string CacheKey::name() const { return text("{}-{}{}", hash_[0], hash_[1], ending); }

std::optional<DiskCache> DiskCache::from_environment(const fs::path& otherwise) {
  if (const std::string_view named = variable("ULNA_CACHE"); !named.empty())
    return named == "off" ? std::nullopt : std::optional(DiskCache(named));
  if (!otherwise.empty()) return DiskCache(otherwise);
  if (const fs::path base = variable("XDG_CACHE_HOME"); base.is_absolute()) return DiskCache(base / "ulna");
  if (const fs::path home = variable("HOME"); home.is_absolute()) return DiskCache(home / ".cache/ulna");
  return std::nullopt;
}

// A checksum is no defence against someone else who can write there.
bool DiskCache::is_private() const {
  struct stat status{};
  return stat(folder_.c_str(), &status) == 0 && (status.st_uid == geteuid() || status.st_uid == 0) &&
         (status.st_mode & S_IWOTH) == 0;
}

std::optional<SharedBytes> DiskCache::find(const CacheKey& key) const {
  const fs::path path = folder_ / key.name();
  if (!is_private() || access(path.c_str(), R_OK) != 0) return std::nullopt;
  SharedBytes entry;
  try {
    entry = map_file(path);
  } catch (const Error&) {
    return std::nullopt;
  }
  if (entry.bytes.size() < sizeof(Checksum)) return std::nullopt;
  const std::span stored = entry.bytes.last(sizeof(Checksum));
  entry.bytes = entry.bytes.first(entry.bytes.size() - sizeof(Checksum));
  const Checksum expected = checksum(key.name(), entry.bytes);
  if (std::memcmp(stored.data(), &expected, sizeof expected) != 0) return std::nullopt;
  utimensat(AT_FDCWD, path.c_str(), nullptr, 0);
  return entry;
}

void DiskCache::store(const CacheKey& key, std::span<const std::byte> bytes) {
  std::error_code ignored;
  if (fs::create_directories(folder_, ignored)) fs::permissions(folder_, fs::perms::owner_all, ignored);
  if (bytes.size() > capacity_ / 4 || !is_private()) return;
  if (bytes.size() + sizeof(Checksum) > room_) trim();
  room_ -= std::min<std::uintmax_t>(room_, bytes.size() + sizeof(Checksum));

  const Checksum sum = checksum(key.name(), bytes);
  // What a kill leaves behind has the same ending, and so is trimmed in its turn.
  ignored = unstable::replace_file(folder_ / key.name(), {bytes, std::as_bytes(std::span(&sum, 1))},
                                   {.scratch_ending = ending, .is_private = true});
}

void DiskCache::trim() {
  struct File {
    fs::file_time_type used;
    std::uintmax_t size;
    fs::path path;
  };
  std::vector<File> files;
  std::error_code error;
  for (fs::directory_iterator each(folder_, error); !error && each != fs::directory_iterator();
       each.increment(error)) {
    if (each->path().extension() != ending) continue;
    std::error_code gone;
    const File file{each->last_write_time(gone), each->file_size(gone), each->path()};
    if (!gone) files.push_back(file);
  }
  std::ranges::sort(files, std::greater(), &File::used);
  room_ = capacity_ / 4;
  std::uintmax_t total = room_;
  for (const File& file : files) {
    total += file.size;
    if (total > capacity_) fs::remove(file.path, error);
  }
}

}  // namespace ulna::compiler
