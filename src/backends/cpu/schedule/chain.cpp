#include "backends/cpu/schedule/chain.h"

#include <cstring>

#include "backends/cpu/kernels/dispatch.h"
#include "core/memory.h"

namespace ulna::cpu {
namespace {

/// A smaller image stays in the L2 cache from one step to the next without help.
constexpr Size smallest_chained_image = Size{512} << 10;

// A chain's weights and bands share the L2 cache. These leave a quarter of it for the rows that stream in and
// out.
Size most_chained_weights() { return cache_size() * 5 / 16; }
Size chain_band_size() { return cache_size() * 7 / 16; }

using Intervals = std::array<Interval, Chain::longest>;

/// The rows of each link's output that these rows of the last one's need.
Intervals rows_needed(Chain::Links links, Interval rows) {
  Intervals needed;
  for (std::size_t i = links.size(); i-- > 0;) {
    needed[i] = rows;
    rows = links[i]->geometry.input_rows(rows);
  }
  return needed;
}

/// The cycles for one image that is computed in so many strips, each of which repeats the rows that it
/// shares.
Size cycles_in_strips(Chain::Links links, Size strips) {
  const Interval all{0, links.back()->geometry.y.output};
  Size cycles = 0;
  for (Size strip = 0; strip < strips; ++strip) {
    const Intervals needed = rows_needed(links, all.piece(strip, strips));
    for (std::size_t i = 0; i < links.size(); ++i)
      cycles += needed[i].size() * links[i]->geometry.x.output * links[i]->pixel_cycles();
  }
  return cycles;
}

Size strips_for(Chain::Links links, int pieces) {
  return divide_up<Size>(pieces, links.front()->geometry.batch);
}

}  // namespace

std::size_t Chain::length_of(Links links, int pieces) {
  Size weights = links.front()->weight_size();
  std::size_t length = 1;
  for (; length < links.size(); ++length) {
    const Geometry& before = links[length - 1]->geometry;
    const Geometry& next = links[length]->geometry;
    // Two jobs may see one tensor as different images.
    if (next.batch != before.batch || next.y.input != before.y.output ||
        next.input_row_size() != before.output_row_size())
      break;
    weights += links[length]->weight_size();
    if (before.y.output * before.output_row_size() < smallest_chained_image ||
        weights > most_chained_weights())
      break;
    // The rows that strips repeat may add a tenth to the work.
    const Links longer = links.first(length + 1);
    const Size strips = strips_for(longer, pieces);
    if (next.y.output < 4 * strips ||
        cycles_in_strips(longer, strips) > cycles_in_strips(longer, 1) * 11 / 10)
      break;
  }
  return length;
}

std::int64_t Chain::cycles_of(Links links) {
  return links.front()->geometry.batch * cycles_in_strips(links, 1);
}

Chain::Chain(Links links, int pieces)
    : links_(links.begin(), links.end()), strips_per_image_(strips_for(links, pieces)) {
  const auto cycles = [](const ImageJob* link) {
    return link->reads_rings() ? 0 : link->geometry.output_pixels() * link->pixel_cycles();
  };
  busiest_ = std::ranges::max_element(links, {}, cycles) - links.begin();
  const auto sizes = std::views::iota(Size{1}, links.back()->geometry.y.output + 1);
  const auto too_large = std::ranges::partition_point(
      sizes, [&](Size rows) { return lay_out_buffers(rows) <= chain_band_size(); });
  band_rows_ = std::max<Size>(too_large - sizes.begin(), 1);
  link_scratch_ = lay_out_buffers(band_rows_);
}

Size Chain::lay_out_buffers(Size band_rows) {
  for (std::size_t i = links_.size(); i-- > 0;) {
    const ops::Slide& y = links_[i]->geometry.y;
    buffer_rows_[i] = std::min<Size>(band_rows, y.output);
    band_rows = (buffer_rows_[i] - 1) * y.stride + y.reach();
  }
  Size size = 0;
  for (std::size_t i = 0; i + 1 < links_.size(); ++i) {
    buffers_[i] = size;
    size += round_up<Size>(buffer_rows_[i] * links_[i]->geometry.output_row_size(), memory_alignment);
  }
  return size;
}

std::size_t Chain::scratch_size() const {
  std::size_t most = 0;
  for (std::size_t i = 0; i < links_.size(); ++i)
    most = std::max(most, links_[i]->scratch_size(buffer_rows_[i]));
  return link_scratch_ + most;
}

// The buffer has the rows `held` from the band before. Those that are needed again stay where they are in a
// ring, and otherwise move to the buffer's top. The result says where the next link finds its input.
Band Chain::run_inner_link(std::size_t link, const Frame& frame, Band band, Interval needed, Interval held,
                           std::byte* scratch) const {
  const ImageJob& job = *links_[link];
  const Size row_size = job.geometry.output_row_size();
  const auto compute = [&](Interval rows, std::byte* output) {
    band.rows = rows;
    band.slices = {0, job.slices()};
    band.output = output;
    job.run_band(frame, band);
  };
  std::byte* buffer = scratch + buffers_[link];
  const Size kept = std::clamp<Size>(held.end - needed.first, 0, needed.size());
  const Interval fresh{needed.first + kept, needed.end};
  const Size ring_rows = links_[link + 1]->reads_rings() ? buffer_rows_[link] : 0;
  if (ring_rows > 0) {
    const Size wrap = std::min(fresh.end, (fresh.first / ring_rows + 1) * ring_rows);
    compute({fresh.first, wrap}, buffer + fresh.first % ring_rows * row_size);
    compute({wrap, fresh.end}, buffer);
  } else {
    if (kept > 0) std::memmove(buffer, buffer + (needed.first - held.first) * row_size, kept * row_size);
    compute(fresh, buffer + kept * row_size);
  }
  band.input = {buffer, ring_rows > 0 ? 0 : needed.first, ring_rows};
  return band;
}

void Chain::run_strip(const PlacedJobs& placed, std::span<const PlacedJob> jobs,
                      const compiler::RunContext& context, Size strip, std::byte* scratch) const {
  const ImageJob& last = *links_.back();
  const Frame last_frame = placed.frame(jobs.back(), context);
  const Size image = strip / strips_per_image_;
  const Interval own =
      Interval{0, last.geometry.y.output}.piece(strip % strips_per_image_, strips_per_image_);
  const Size bands = divide_up(own.size(), band_rows_);
  Intervals held{};
  for (Size index = 0; index < bands; ++index) {
    const Interval rows = own.piece(index, bands);
    const Intervals needed = rows_needed(links_, rows);
    Band band{{image, {}, {}},
              links_.front()->image_in(placed.frame(jobs.front(), context), image),
              nullptr,
              scratch + link_scratch_};
    const std::span upcoming =
        band.input.after(links_.front()->geometry, {std::max(needed[0].first, held[0].end), needed[0].end});
    const auto upcoming_for = [&](std::size_t link) {
      return link == busiest_ ? upcoming : upcoming.first(0);
    };
    for (std::size_t i = 0; i + 1 < links_.size(); ++i) {
      band.upcoming = upcoming_for(i);
      band = run_inner_link(i, placed.frame(jobs[i], context), band, needed[i], held[i], scratch);
    }
    band.upcoming = upcoming_for(links_.size() - 1);
    held = needed;
    band.rows = rows;
    band.slices = {0, last.slices()};
    band.output = last.row_in(last_frame, image, rows.first);
    last.run_band(last_frame, band);
  }
}

}  // namespace ulna::cpu
