#pragma once

#include <list>
#include <mutex>

#include "compiler/memory_budget.h"

namespace ulna::runtime {

/// Makes the outputs of a model's runs, and keeps the memory of those that the caller lets go of for the next
/// run. The C library would give it back to the system. A decoder whose cache is fed back would then spend a
/// third of each token on page faults. No more is kept than the last run took.
class ResultPool : public std::enable_shared_from_this<ResultPool> {
 public:
  /// `memory` must outlive the pool. The tensors may outlive both.
  explicit ResultPool(const compiler::MemoryBudget& memory) : memory_(memory) {}

  std::vector<Tensor> make(std::span<const TensorType> types);

 private:
  struct Block {
    std::shared_ptr<std::byte> bytes;
    std::size_t size;
  };
  /// A block stays in a list even while it is lent, so that giving it back allocates nothing.
  using Blocks = std::list<Block>;

  /// It is 0 for a tensor that is not pooled.
  std::size_t block_size_for(const TensorType& type) const;
  Tensor lend(const TensorType& type, std::size_t size);
  void keep(Blocks blocks, std::optional<std::size_t> new_limit = {});

  const compiler::MemoryBudget& memory_;
  std::mutex mutex_;
  /// The oldest come first.
  Blocks idle_;
  std::size_t idle_bytes_ = 0;
  std::size_t limit_ = 0;
};

}  // namespace ulna::runtime
