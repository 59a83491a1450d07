// For replacing the way in which temporary buffers share a workspace.
#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <vector>

namespace ulna {

/// A buffer that is needed from one step of a run to another, both included.
struct Lifetime {
  std::size_t size = 0;
  std::size_t first_step = 0;
  std::size_t last_step = 0;
};

/// Gives each buffer's offset, a multiple of 64. A layout in which buffers overlap while both are needed is
/// refused.
using ArenaPlanner = std::function<std::vector<std::size_t>(std::span<const Lifetime>)>;

}  // namespace ulna
