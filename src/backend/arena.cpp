#include "backend/arena.h"

#include <algorithm>
#include <numeric>

#include "core/arithmetic.h"
#include "core/memory.h"

namespace ulna::backend {

// Largest first, each at the lowest offset where it fits. Placed buffers are indexed by step, so the cost
// follows the buffers' total lifetime and not the square of their number.
ArenaLayout plan_arena(std::span<const Lifetime> buffers) {
  std::vector<std::size_t> order(buffers.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, [&](std::size_t a, std::size_t b) {
    return std::pair(buffers[b].size, a) < std::pair(buffers[a].size, b);
  });

  constexpr std::size_t steps_per_bucket = 8;
  using Extent = std::pair<std::size_t, std::size_t>;
  std::vector<std::vector<std::size_t>> placed;
  std::vector<Extent> taken;
  ArenaLayout layout{.offsets = std::vector<std::size_t>(buffers.size())};
  for (const std::size_t index : order) {
    const Lifetime& buffer = buffers[index];
    if (buffer.size == 0) break;
    const std::size_t last_bucket = buffer.last_step / steps_per_bucket;
    placed.resize(std::max(placed.size(), last_bucket + 1));
    taken.clear();
    for (std::size_t bucket = buffer.first_step / steps_per_bucket; bucket <= last_bucket; ++bucket) {
      for (const std::size_t other : placed[bucket]) {
        if (buffers[other].first_step > buffer.last_step || buffers[other].last_step < buffer.first_step)
          continue;
        taken.emplace_back(layout.offsets[other],
                           layout.offsets[other] + round_up(buffers[other].size, memory_alignment));
      }
      placed[bucket].push_back(index);
    }
    std::ranges::sort(taken);
    std::size_t offset = 0;
    for (const auto& [start, end] : taken) {
      if (offset + buffer.size <= start) break;
      offset = std::max(offset, end);
    }
    layout.offsets[index] = offset;
    layout.size = std::max<std::size_t>(
        layout.size, checked_sum(static_cast<std::int64_t>(offset),
                                 static_cast<std::int64_t>(round_up(buffer.size, memory_alignment))));
  }
  return layout;
}

}  // namespace ulna::backend
