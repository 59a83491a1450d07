#include "backends/cpu/schedule/execute.h"

#include "backends/cpu/schedule/describe.h"
#include "backends/cpu/tasks/lazy.h"
#include "core/thread_pool.h"

namespace ulna::cpu {
namespace {

using compiler::Location;

/// A job throws if its data is at fault, as an index that is out of range is. The error of the first such
/// tile goes to the caller, whichever thread met it.
void run_tiles(Team& team, const Step& step, ParallelTask run_tile) {
  std::mutex mutex;
  std::exception_ptr error;
  Size failed_tile = step.tiles();
  team.for_each(step.tiles(), step.threads, [&](std::int64_t tile, int thread) {
    try {
      run_tile(tile, thread);
    } catch (...) {
      const std::scoped_lock lock(mutex);
      if (tile < failed_tile) std::tie(failed_tile, error) = std::pair(tile, std::current_exception());
    }
  });
  if (error) std::rethrow_exception(error);
}

class Executable final : public compiler::Executable {
 public:
  Executable(const Schedule& schedule, PlacedJobs placed, std::vector<Step> steps,
             const ArenaPlanner& planner)
      : schedule_(schedule), placed_(std::move(placed)), steps_(std::move(steps)) {
    for (std::size_t index = 0; index < steps_.size(); ++index) touch_buffers(index);
    const compiler::ArenaLayout layout = placed_.buffers.lay_out(planner);
    workspace_size_ = layout.size;
    for (Location& operand : placed_.operands) {
      if (operand.region == Location::Region::workspace) operand.offset += layout.offsets[operand.index];
    }
    for (Step& step : steps_)
      step.scratch_offset = step.scratch_size == 0 ? 0 : layout.offsets[step.scratch_offset];
  }

  std::size_t workspace_size() const override { return workspace_size_; }

  /// Most plans are never described, so this waits until it is asked for.
  const compiler::Description& describe() const override {
    return description_.get([&] {
      compiler::Description description{.workspace_size = workspace_size_, .notes = schedule_.notes};
      const std::vector<std::size_t> live = placed_.buffers.live_bytes(steps_.size());
      for (std::size_t index = 0; index < steps_.size(); ++index)
        description.steps.emplace_back(describe_step(schedule_, jobs_of(steps_[index]), placed_)).live_bytes =
            live[index];
      return description;
    });
  }

  void run(const compiler::RunContext& context) const override {
    Team team;
    compiler::run_steps(steps_.size(), context,
                        [&](std::size_t index) { run_step(steps_[index], context, team); });
  }

 private:
  std::span<const PlacedJob> jobs_of(const Step& step) const {
    return std::span(placed_.jobs).subspan(step.first_job, step.jobs);
  }

  /// Until the workspace is laid out, a step's scratch offset is the number of its buffer.
  void touch_buffers(std::size_t index) {
    Step& step = steps_[index];
    const std::span jobs = jobs_of(step);
    for (const PlacedJob& job : jobs) {
      for (std::size_t i = job.first_operand; i < job.end_operand; ++i) {
        // The images inside a chain exist only in its scratch.
        const bool is_passed = (i == job.first_operand && &job != &jobs.front()) ||
                               (i == job.first_operand + job.inputs && &job != &jobs.back());
        if (!is_passed && placed_.operands[i].region == Location::Region::workspace)
          placed_.buffers.touch(placed_.operands[i].index, index);
      }
    }
    if (step.scratch_size == 0) return;
    step.scratch_offset = placed_.buffers.add(step.scratch_size * step.threads_with_tiles());
    placed_.buffers.touch(step.scratch_offset, index);
  }

  void run_step(const Step& step, const compiler::RunContext& context, Team& team) const {
    const PlacedJob& last = jobs_of(step).back();
    Frame frame = placed_.frame(last, context);
    if (step.tiles() == 1) frame.lend(team, step.threads);
    const auto run_tile = [&](std::int64_t tile, int thread) {
      std::byte* scratch = context.workspace + step.scratch_offset + thread * step.scratch_size;
      step.chain ? step.chain->run_strip(placed_, jobs_of(step), context, tile, scratch)
                 : last.job->run(frame, step.region(tile), scratch);
    };
    step.tiles() == 1 ? run_tile(0, 0) : run_tiles(team, step, run_tile);
    last.job->finish(frame);
  }

  const Schedule& schedule_;
  PlacedJobs placed_;
  std::vector<Step> steps_;
  std::size_t workspace_size_ = 0;
  Lazy<compiler::Description> description_;
};

}  // namespace

std::unique_ptr<const compiler::Executable> make_executable(const Schedule& schedule, PlacedJobs placed,
                                                            std::vector<Step> steps,
                                                            const ArenaPlanner& planner) {
  return std::make_unique<Executable>(schedule, std::move(placed), std::move(steps), planner);
}

}  // namespace ulna::cpu
