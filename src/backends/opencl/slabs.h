#pragma once

#include <mutex>

#include "backends/opencl/buffer.h"

namespace ulna::opencl {

/// Puts small constants side by side in larger buffers, so that a kernel's own need only one argument.
class Slabs {
 public:
  explicit Slabs(std::shared_ptr<const Queue> queue);

  /// The constants that follow, up to an eighth of a slab, go into one buffer.
  void begin_kernel();
  std::shared_ptr<const Buffer> upload(std::span<const std::byte> bytes);

 private:
  std::shared_ptr<const Queue> queue_;
  std::size_t slab_size_;
  std::mutex mutex_;
  std::optional<Buffer> slab_;
  std::size_t used_ = 0;
  /// Where the present kernel's share of the slab ends.
  std::size_t end_ = 0;
};

}  // namespace ulna::opencl
