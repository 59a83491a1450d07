#include "runtime/kv_cache.h"

#include "core/arithmetic.h"
#include "core/memory.h"
#include "graph/internals.h"
#include "runtime/transfer.h"

namespace ulna::runtime {
namespace {

/// A view of a tensor's bytes from `offset` on, wherever they are.
Tensor part_of(const Tensor& whole, std::size_t offset, TensorType type) {
  const DeviceMemory* memory = Internals::device_memory(whole);
  if (memory == nullptr)
    return Tensor::borrow(std::move(type), static_cast<void*>(whole.mutable_bytes().data() + offset));
  std::shared_ptr part = memory->part(offset, type.byte_size());
  return Internals::wrap(std::move(type), std::move(part));
}

}  // namespace

std::int64_t room_for(std::int64_t rows, const compiler::MemoryBudget& memory) {
  // Pages that are never touched cost nothing, unless the user counts them.
  const std::int64_t step = static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(rows)));
  const std::int64_t unit =
      memory.is_managed() ? std::max<std::int64_t>(step / 4, 64) : std::max<std::int64_t>(step, 1024);
  return checked_product(divide_up(std::max<std::int64_t>(rows, 1), unit), unit);
}

KvCache::KvCache(const TensorType& type, const compiler::MemoryBudget& memory,
                 const compiler::Backend* backend)
    : memory_(&memory),
      backend_(backend),
      buffer_(allocate(type)),
      row_size_(type_of(1).byte_size()),
      length_(type.shape[0]) {
  zero_bytes(0, type.byte_size());
}

Tensor KvCache::allocate(TensorType type) const {
  std::shared_ptr on_device = backend_ != nullptr ? backend_->allocate(type.byte_size()) : nullptr;
  return on_device ? Internals::wrap(std::move(type), std::move(on_device))
                   : memory_->lasting_tensor(std::move(type));
}

TensorType KvCache::type_of(std::int64_t rows) const {
  TensorType type = buffer_.type();
  type.shape[0] = rows;
  return type;
}

Tensor KvCache::rows(std::int64_t first, std::int64_t count) const {
  return part_of(buffer_, first * row_size_, type_of(count));
}

void KvCache::reserve(std::int64_t rows, std::int64_t kept) {
  if (rows <= buffer_.shape()[0]) return;
  Tensor larger = allocate(type_of(room_for(rows, *memory_)));
  // Or else a huge page would be taken for the next row.
  if (!larger.is_on_device() && !memory_->is_managed())
    release_pages(larger.mutable_bytes().subspan(kept * row_size_));
  // A cache doubles, so that it seldom passes through the host.
  filled(part_of(larger, 0, type_of(kept)), on_host(this->rows(0, kept)));
  buffer_ = std::move(larger);
}

void KvCache::move_bytes(std::size_t to, std::size_t from, std::size_t size) const {
  const TensorType bytes{DType::u8, {static_cast<std::int64_t>(size)}};
  filled(part_of(buffer_, to, bytes), on_host(part_of(buffer_, from, bytes)));
}

void KvCache::zero_bytes(std::size_t offset, std::size_t size) const {
  if (const DeviceMemory* memory = Internals::device_memory(buffer_))
    return memory->part(offset, size)->write(std::vector<std::byte>(size));
  std::ranges::fill(buffer_.mutable_bytes().subspan(offset, size), std::byte{0});
}

void KvCache::commit(std::int64_t count, std::span<const std::int64_t> starts, std::int64_t length) {
  const std::size_t size = row_size_ / std::max<std::size_t>(starts.size(), 1);
  std::size_t sequence = 0;
  for (const std::int64_t start : starts) {
    for (std::int64_t i = 0; start != length_ && i < count; ++i)
      move_bytes(sequence + (start + i) * row_size_, sequence + (length_ + i) * row_size_, size);
    for (std::int64_t row = std::max(start + count, length_); row < length; ++row)
      zero_bytes(sequence + row * row_size_, size);
    sequence += size;
  }
  length_ = length;
}

}  // namespace ulna::runtime
