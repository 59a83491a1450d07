#pragma once

#include <atomic>
#include <memory>
#include <memory_resource>

#include "ulna/tensor.h"

namespace ulna::backend {

/// Where a model's large blocks of host memory come from, and how many it may hold.
class MemoryBudget {
 public:
  /// A `limit` of 0 is none, and a null `allocator` is the process's.
  explicit MemoryBudget(std::size_t limit = 0, std::pmr::memory_resource* allocator = nullptr)
      : limit_(limit), allocator_(allocator) {}

  /// Whether the user is watching, so that nothing should be taken ahead of need.
  bool is_managed() const { return limit_ != 0 || allocator_ != nullptr; }
  bool is_limited() const { return limit_ != 0; }

  /// Uninitialised, aligned bytes, which count against the limit while they live.
  std::shared_ptr<std::byte> allocate(std::size_t size) const;
  Tensor tensor(TensorType type) const;
  /// A tensor that the caller will own, and that therefore does not count.
  Tensor result(TensorType type) const;
  /// Throws a `limit` error if `size` bytes are more than the whole limit.
  void require_room(std::size_t size, std::string_view what) const;

 private:
  std::shared_ptr<std::byte> allocate_uncounted(std::size_t size) const;

  std::size_t limit_;
  std::pmr::memory_resource* allocator_;
  std::shared_ptr<std::atomic<std::size_t>> held_ = std::make_shared<std::atomic<std::size_t>>(0);
};

}  // namespace ulna::backend
