// Takes each band of rows through several consecutive image jobs, so that the large images between them never
// leave the cache, and threads meet only at the end.
#pragma once

#include "backends/cpu/schedule/schedule.h"
#include "backends/cpu/tasks/image_job.h"

namespace ulna::cpu {

class Chain {
 public:
  static constexpr std::size_t longest = 8;
  /// Each job but the first reads the result of the one before, which nothing else does.
  using Links = std::span<const ImageJob* const>;

  /// How many of `links` are worth chaining, if their work is cut into `pieces`. It is at least 1.
  static std::size_t length_of(Links links, int pieces);
  /// A rough figure for all their work.
  static std::int64_t cycles_of(Links links);

  Chain(Links links, int pieces);

  /// A strip is a run of rows of one image, which one thread computes band by band.
  Size strips() const { return links_.front()->geometry.batch * strips_per_image_; }
  std::size_t scratch_size() const;
  /// `jobs` are those of the links.
  void run_strip(const PlacedJobs& placed, std::span<const PlacedJob> jobs,
                 const compiler::RunContext& context, Size strip, std::byte* scratch) const;

 private:
  template <typename T>
  using PerLink = std::array<T, longest>;

  /// Returns the size of all the buffers.
  Size lay_out_buffers(Size band_rows);
  Band run_inner_link(std::size_t link, const Frame& frame, Band band, Interval needed, Interval held,
                      std::byte* scratch) const;

  std::vector<const ImageJob*> links_;
  Size strips_per_image_;
  /// The link that has the most time in which to fetch the next band's input.
  std::size_t busiest_;
  Size band_rows_ = 1;
  /// Where in the scratch each link's rows lie, and how many there is room for.
  PerLink<Size> buffers_{};
  PerLink<Size> buffer_rows_{};
  Size link_scratch_ = 0;
};

}  // namespace ulna::cpu
