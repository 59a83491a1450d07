#include "backend/arena.h"

#include <algorithm>
#include <numeric>

#include "core/arithmetic.h"
#include "core/memory.h"

namespace ulna::backend {
namespace {

ArenaLayout validated(std::span<const Lifetime> buffers, std::vector<std::size_t> offsets) {
  require_argument(offsets.size() == buffers.size(), "the arena planner gave {} offsets for {} buffers",
                   offsets.size(), buffers.size());
  std::vector<std::size_t> order(buffers.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::size_t index) { return buffers[index].first_step; });
  ArenaLayout layout{std::move(offsets)};
  std::vector<std::size_t> alive;
  for (const std::size_t index : order) {
    const std::size_t start = layout.offsets[index];
    const std::size_t size = buffers[index].size;
    require_argument(start % memory_alignment == 0 && start < std::size_t{1} << 62,
                     "the arena planner put buffer {} at {}, which is not an offset aligned to {}", index,
                     start, memory_alignment);
    if (size == 0) continue;
    std::erase_if(alive,
                  [&](std::size_t other) { return buffers[other].last_step < buffers[index].first_step; });
    for (const std::size_t other : alive) {
      const std::size_t other_start = layout.offsets[other];
      require_argument(start + size <= other_start || other_start + buffers[other].size <= start,
                       "the arena planner lets buffers {} and {} overlap, which step {} both needs", other,
                       index, buffers[index].first_step);
    }
    alive.push_back(index);
    layout.size = std::max(layout.size, start + round_up(size, memory_alignment));
  }
  return layout;
}

// Largest first, each at the lowest offset where it fits. Placed buffers are indexed by step, so the cost
// follows the buffers' total lifetime and not the square of their number.
ArenaLayout first_fit(std::span<const Lifetime> buffers) {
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

}  // namespace

ArenaLayout plan_arena(std::span<const Lifetime> buffers, const ArenaPlanner& planner) {
  return planner ? validated(buffers, planner(buffers)) : first_fit(buffers);
}

std::vector<std::size_t> live_bytes(std::span<const Lifetime> buffers, std::size_t steps) {
  std::vector<std::size_t> changes(steps + 1);
  for (const Lifetime& buffer : buffers) {
    changes[std::min(buffer.first_step, steps)] += buffer.size;
    changes[std::min(buffer.last_step + 1, steps)] -= buffer.size;
  }
  changes.pop_back();
  std::partial_sum(changes.begin(), changes.end(), changes.begin());
  return changes;
}

}  // namespace ulna::backend
