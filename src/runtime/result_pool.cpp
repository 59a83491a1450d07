#include "runtime/result_pool.h"

#include "core/arithmetic.h"
#include "core/memory.h"

namespace ulna::runtime {

std::size_t ResultPool::block_size_for(const TensorType& type) const {
  constexpr std::size_t smallest = std::size_t{32} << 10;
  constexpr std::size_t largest = std::size_t{32} << 20;
  const std::size_t size = type.byte_size();
  if (size < smallest || size > largest || memory_.is_managed()) return 0;
  // Coarse sizes let an output that grows from run to run stay in its block for a while.
  return round_up(size, std::bit_floor(size) / 4);
}

std::vector<Tensor> ResultPool::make(std::span<const TensorType> types) {
  std::vector<Tensor> results;
  results.reserve(types.size());
  std::size_t taken = 0;
  for (const TensorType& type : types) {
    const std::size_t size = block_size_for(type);
    results.push_back(size == 0 ? memory_.result(type) : lend(type, size));
    taken += size;
  }
  keep({}, taken);
  return results;
}

Tensor ResultPool::lend(const TensorType& type, std::size_t size) {
  Blocks own;
  {
    const std::scoped_lock lock(mutex_);
    if (const auto found = std::ranges::find(idle_, size, &Block::size); found != idle_.end()) {
      own.splice(own.end(), idle_, found);
      idle_bytes_ -= size;
    }
  }
  if (own.empty()) own.push_back({allocate(size), size});
  void* data = own.front().bytes.get();
  auto give_back = [pool = weak_from_this(), own = std::move(own)](const void*) mutable {
    Blocks returned = std::exchange(own, {});
    if (const std::shared_ptr<ResultPool> alive = pool.lock()) alive->keep(std::move(returned));
  };
  return Tensor::borrow(type, data, std::shared_ptr<const void>(data, std::move(give_back)));
}

void ResultPool::keep(Blocks blocks, std::optional<std::size_t> new_limit) {
  const std::scoped_lock lock(mutex_);
  limit_ = new_limit.value_or(limit_);
  for (const Block& block : blocks) idle_bytes_ += block.size;
  idle_.splice(idle_.end(), blocks);
  for (; idle_bytes_ > limit_; idle_.pop_front()) idle_bytes_ -= idle_.front().size;
}

}  // namespace ulna::runtime
