// The fourth stage: cuts the work of every job into tiles, from its extent and its cost, and joins image jobs
// into chains.
#pragma once

#include "backends/cpu/schedule/chain.h"

namespace ulna::cpu {

/// One job, or a chain of them, as tiles that threads take in any order.
struct Step {
  std::size_t first_job;
  std::size_t jobs = 1;
  /// If there is only one tile, these are lent to its job.
  int threads = 1;
  /// For a lone job: each image's rows are cut into bands, and its slices into groups.
  Extent extent = {};
  Size bands = 1;
  Size groups = 1;
  /// For a chain, whose tiles are its strips.
  std::unique_ptr<const Chain> chain = nullptr;
  /// Each thread has this much, and they lie one after another in the workspace.
  std::size_t scratch_size = 0;
  std::size_t scratch_offset = 0;

  Size tiles() const { return chain ? chain->strips() : groups * extent.images * bands; }
  Size threads_with_tiles() const { return std::min<Size>(threads, tiles()); }
  Region region(Size tile) const;
};

struct Threads {
  int most;
  /// Where cores differ, work is cut finer, so that the quicker ones can take more.
  int pieces_per_thread;
};

std::vector<Step> tile(const Schedule& schedule, std::span<const PlacedJob> jobs, const Threads& threads);

}  // namespace ulna::cpu
