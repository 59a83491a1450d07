#include "backends/opencl/slabs.h"

#include <algorithm>

#include "core/arithmetic.h"

namespace ulna::opencl {

Slabs::Slabs(std::shared_ptr<const Queue> queue)
    : queue_(std::move(queue)),
      slab_size_(std::min<std::size_t>(queue_->device().memory_bytes / 4096, 16 << 20)) {}

void Slabs::begin_kernel() {
  const std::scoped_lock lock(mutex_);
  if (used_ + slab_size_ / 8 > slab_size_) {
    slab_.reset();
    used_ = 0;
  }
  end_ = used_ + slab_size_ / 8;
}

std::shared_ptr<const Buffer> Slabs::upload(std::span<const std::byte> bytes) {
  // A GPU fetches whole lines of this size.
  const auto size = round_up<std::size_t>(bytes.size(), 256);
  const std::scoped_lock lock(mutex_);
  if (used_ + size > end_) return std::make_shared<const Buffer>(queue_, bytes);
  if (!slab_) slab_.emplace(queue_, slab_size_);
  std::shared_ptr<const Buffer> constant = slab_->slice(std::exchange(used_, used_ + size), bytes.size());
  constant->write(bytes);
  return constant;
}

}  // namespace ulna::opencl
