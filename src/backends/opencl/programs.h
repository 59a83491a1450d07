#pragma once

#include <unordered_map>

#include "backends/opencl/device.h"
#include "compiler/disk_cache.h"

namespace ulna::opencl {

/// The text of a file in kernels/, by its name without the ending.
std::string_view template_text(std::string_view name);

/// One kernel of a program that has been built.
struct Built {
  std::shared_ptr<std::remove_pointer_t<cl_program>> program;
  std::string entry;

  Owned<cl_kernel> instantiate() const;
};

/// Builds kernels from their sources, each of which has one kernel and may use the prelude. Several go into
/// one program, because starting a compiler costs as much as a small kernel does.
class Programs {
 public:
  Programs(std::shared_ptr<const Queue> queue, std::optional<compiler::DiskCache> disk)
      : queue_(std::move(queue)), disk_(std::move(disk)) {}

  /// Builds only what neither this object nor the disk cache has.
  std::vector<Built> get(std::span<const std::string_view> sources);
  /// For kernels that are only tried. Those of a program that fails to build come back without one.
  std::vector<Built> try_once(std::span<const std::string_view> sources) const;

  /// How many kernels the compiler has been given, and how many came from the disk.
  struct Counts {
    std::size_t compiled = 0;
    std::size_t loaded = 0;
  };
  Counts counts() const { return counts_; }

 private:
  std::vector<Built> build(std::span<const std::string_view> sources, bool keep, Counts& counts) const;

  std::shared_ptr<const Queue> queue_;
  std::optional<compiler::DiskCache> disk_;
  std::unordered_map<std::string, Built> known_;
  Counts counts_;
};

}  // namespace ulna::opencl
