#include "runtime/kv_cache.h"

#include <cstring>

#include "core/arithmetic.h"
#include "core/memory.h"

namespace ulna::runtime {

std::int64_t room_for(std::int64_t rows, const compiler::MemoryBudget& memory) {
  // Pages that are never touched cost nothing, unless the user counts them.
  const std::int64_t step = static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(rows)));
  const std::int64_t unit =
      memory.is_managed() ? std::max<std::int64_t>(step / 4, 64) : std::max<std::int64_t>(step, 1024);
  return checked_product(divide_up(std::max<std::int64_t>(rows, 1), unit), unit);
}

KvCache::KvCache(const TensorType& type, const compiler::MemoryBudget& memory)
    : memory_(&memory),
      buffer_(memory.lasting_tensor(type)),
      row_size_(type_of(1).byte_size()),
      length_(type.shape[0]) {
  std::ranges::fill(buffer_.mutable_bytes(), std::byte{0});
}

TensorType KvCache::type_of(std::int64_t rows) const {
  TensorType type = buffer_.type();
  type.shape[0] = rows;
  return type;
}

Tensor KvCache::rows(std::int64_t first, std::int64_t count) const {
  return Tensor::borrow(type_of(count),
                        static_cast<void*>(buffer_.mutable_bytes().data() + first * row_size_));
}

void KvCache::reserve(std::int64_t rows, std::int64_t kept) {
  if (rows <= buffer_.shape()[0]) return;
  Tensor larger = memory_->lasting_tensor(type_of(room_for(rows, *memory_)));
  // Or else a huge page would be taken for the next row.
  if (!memory_->is_managed()) release_pages(larger.mutable_bytes().subspan(kept * row_size_));
  std::copy_n(buffer_.bytes().data(), kept * row_size_, larger.mutable_bytes().data());
  buffer_ = std::move(larger);
}

void KvCache::commit(std::int64_t count, std::span<const std::int64_t> starts, std::int64_t length) noexcept {
  const std::size_t size = row_size_ / std::max<std::size_t>(starts.size(), 1);
  std::byte* sequence = buffer_.mutable_bytes().data();
  for (const std::int64_t start : starts) {
    for (std::int64_t i = 0; start != length_ && i < count; ++i)
      std::memcpy(sequence + (start + i) * row_size_, sequence + (length_ + i) * row_size_, size);
    for (std::int64_t row = std::max(start + count, length_); row < length; ++row)
      std::memset(sequence + row * row_size_, 0, size);
    sequence += size;
  }
  length_ = length;
}

}  // namespace ulna::runtime
