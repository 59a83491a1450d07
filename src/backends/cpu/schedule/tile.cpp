#include "backends/cpu/schedule/tile.h"

#include "core/memory.h"

namespace ulna::cpu {
namespace {

int threads_for(std::int64_t cycles, Size weight_size, const Threads& threads) {
  // This is several times what it costs to hand work to a spinning core and to fetch its results back.
  constexpr std::int64_t least_per_thread = 8000;
  // Fetching weights takes time even where there is little to compute.
  constexpr Size bytes_per_cycle = 16;
  return static_cast<int>(
      std::clamp<std::int64_t>((cycles + weight_size / bytes_per_cycle) / least_per_thread, 1, threads.most));
}

int pieces_for(int used, const Threads& threads) { return used == 1 ? 1 : used * threads.pieces_per_thread; }

Step lone_step(std::size_t index, Job& job, const Threads& threads) {
  if (ImageJob* image_job = job.as_image_job()) image_job->flatten();
  const Extent extent = job.extent();
  const Cost cost = job.cost();
  Step step{
      .first_job = index, .threads = threads_for(cost.cycles, cost.weight_size, threads), .extent = extent};
  step.bands = divide_up(extent.rows, std::clamp<Size>(cost.band_rows, 1, extent.rows));
  if (const Size pieces = pieces_for(step.threads, threads); pieces > 1) {
    // Threads each read all of whichever is smaller, the weights or the input, and share the other.
    if (cost.weight_size > cost.input_size && extent.images * step.bands < pieces)
      step.groups = std::min(extent.slices, pieces);
    // If the tiles cannot come out even, twice as many keep the last ones short.
    const Size others = step.groups * extent.images;
    const Size sharing = others == 1 ? pieces : others % pieces == 0 ? 1 : divide_up(2 * pieces, others);
    step.bands = std::min(round_up(step.bands, sharing), extent.rows);
    step.groups = std::clamp<Size>(divide_up(pieces, step.bands * extent.images), step.groups, extent.slices);
  }
  step.scratch_size = job.scratch_size(divide_up(extent.rows, step.bands));
  return step;
}

Step chain_step(std::size_t index, Chain::Links links, const Threads& threads) {
  Step step{.first_job = index,
            .jobs = links.size(),
            .threads = threads_for(Chain::cycles_of(links), links.front()->weight_size(), threads)};
  step.chain = std::make_unique<const Chain>(links, pieces_for(step.threads, threads));
  step.scratch_size = step.chain->scratch_size();
  return step;
}

/// Fills `links` with the first of `jobs` that could form a chain.
Chain::Links find_links(const Schedule& schedule, std::span<const PlacedJob> jobs,
                        std::span<const ImageJob*> links) {
  std::size_t count = 0;
  for (; count < std::min(links.size(), jobs.size()); ++count) {
    links[count] = jobs[count].job->as_image_job();
    if (links[count] == nullptr) break;
    if (count == 0) continue;
    const ir::ValueId passed = jobs[count - 1].task->fusion.result;
    if (jobs[count].task->inputs[0].value != passed || schedule.values[passed].uses > 1) break;
  }
  return links.first(count);
}

}  // namespace

Region Step::region(Size tile) const {
  if (tiles() == 1) return {0, {0, extent.rows}, {0, extent.slices}};
  const Size per_group = extent.images * bands;
  return {tile % per_group / bands, Interval{0, extent.rows}.piece(tile % bands, bands),
          Interval{0, extent.slices}.piece(tile / per_group, groups)};
}

std::vector<Step> tile(const Schedule& schedule, std::span<const PlacedJob> jobs, const Threads& threads) {
  std::vector<Step> steps;
  steps.reserve(jobs.size());
  std::array<const ImageJob*, Chain::longest> room{};
  for (std::size_t index = 0; index < jobs.size(); index += steps.back().jobs) {
    const Chain::Links links = find_links(schedule, jobs.subspan(index), room);
    const std::size_t length =
        links.size() > 1 ? Chain::length_of(links, pieces_for(threads.most, threads)) : 1;
    steps.push_back(length > 1 ? chain_step(index, links.first(length), threads)
                               : lone_step(index, *jobs[index].job, threads));
    steps.back().scratch_size = round_up(steps.back().scratch_size, memory_alignment);
  }
  return steps;
}

}  // namespace ulna::cpu
