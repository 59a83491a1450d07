// Lays out temporary buffers in one block of memory.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace ulna::backend {

/// A buffer that is needed from one step to another, both included.
struct Lifetime {
  std::size_t size = 0;
  std::size_t first_step = 0;
  std::size_t last_step = 0;
};

struct ArenaLayout {
  /// One for each buffer, each a multiple of `memory_alignment`.
  std::vector<std::size_t> offsets;
  std::size_t size = 0;
};

/// Buffers that are alive at the same step never overlap.
ArenaLayout plan_arena(std::span<const Lifetime> buffers);

}  // namespace ulna::backend
