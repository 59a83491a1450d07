#pragma once

#include "compiler/backend.h"
#include "compiler/memory_budget.h"

namespace ulna::runtime {

/// How many rows to make room for, where so many are needed. It grows by large steps, so that it seldom
/// changes.
std::int64_t room_for(std::int64_t rows, const compiler::MemoryBudget& memory);

/// Rows along the first axis, with room for more behind them. A run writes its new rows there, and they
/// become part of the cache only when they are committed.
class KvCache {
 public:
  /// It starts as zeros of this type, on the backend's device if there is one. `memory` and `backend` must
  /// outlive it.
  KvCache(const TensorType& type, const compiler::MemoryBudget& memory, const compiler::Backend* backend);

  std::int64_t length() const { return length_; }
  /// The type of so many rows.
  TensorType type_of(std::int64_t rows) const;
  /// Views of rows, whether or not they are in use. They last until the cache next grows.
  Tensor rows(std::int64_t first, std::int64_t count) const;

  /// Makes room for `rows` in all, and keeps the first `kept`.
  void reserve(std::int64_t rows, std::int64_t kept);
  /// Moves the `count` rows behind those in use to `starts`, which has one entry, or one for each index along
  /// the second axis. Rows that are added but not written are zeros. There must be room for `length` rows.
  void commit(std::int64_t count, std::span<const std::int64_t> starts, std::int64_t length);

 private:
  Tensor allocate(TensorType type) const;
  void move_bytes(std::size_t to, std::size_t from, std::size_t size) const;
  void zero_bytes(std::size_t offset, std::size_t size) const;

  const compiler::MemoryBudget* memory_;
  const compiler::Backend* backend_;
  Tensor buffer_;
  std::size_t row_size_;
  std::int64_t length_;
};

}  // namespace ulna::runtime
