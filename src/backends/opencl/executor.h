// Runs launches on a queue.
#pragma once

#include "backends/opencl/kernel.h"
#include "backends/opencl/programs.h"
#include "backends/opencl/slabs.h"
#include "compiler/backend.h"

namespace ulna::opencl {

using StatusWords = std::array<cl_int, 2>;

/// Where a Place lies in one run. A null buffer is the arena.
struct Address {
  cl_mem buffer = nullptr;
  std::uint64_t offset = 0;
};

/// What all the plans of a session share on its device. They take turns at it, so one arena serves them all.
class Executor {
 public:
  Executor(std::shared_ptr<const Queue> queue, std::optional<compiler::DiskCache> disk);

  const std::shared_ptr<const Queue> queue;
  /// Where programs and tunings are kept.
  const std::optional<compiler::DiskCache> disk;
  Slabs slabs{queue};
  /// Guards all the rest.
  std::mutex mutex;
  Programs programs;

  /// Grows the arena, whose content is then lost.
  void reserve(std::size_t size);
  cl_mem arena() const { return arena_->get(); }
  /// Changes whenever the arena does.
  std::uint64_t arena_generation() const { return generation_; }
  /// Where in the arena the status lies.
  std::size_t status_offset() const { return status_->start(); }
  /// Queues a read of the last fault and the last overflow that kernels have reported, each counted from 1.
  /// The words are there once the queue has finished.
  const StatusWords& fetch_status(cl_command_queue from) const;
  void clear_status() const;
  cl_command_queue timed_queue();

 private:
  std::optional<Buffer> arena_;
  std::uint64_t generation_ = 0;
  Constant status_;
  PinnedMemory fetched_status_{queue, sizeof(StatusWords)};
  Owned<cl_command_queue> timed_queue_;
};

/// A launch with its kernel.
class Call {
 public:
  /// A fault is reported as its position in `faults`, counted from 1.
  Call(Launch launch, const Built& built, std::vector<Fault>& faults);

  /// Whether the device can run the kernel, as it was compiled, in work-groups of this size.
  bool fits(const Device& device) const;
  /// Whether the device has the resources for it, which only a launch shows. It runs the first work-group, on
  /// whatever the arena holds.
  bool can_launch(const Executor& executor, std::span<const Address> addresses) const;
  const std::vector<ir::ValueId>& slots() const { return slots_; }
  void bind(const Executor& executor, std::span<const Address> addresses) const;
  void enqueue(cl_command_queue queue, cl_event* event) const;
  Owned<cl_event> enqueue_timed(cl_command_queue queue) const;

 private:
  Owned<cl_kernel> kernel_;
  std::vector<Argument> arguments_;
  std::vector<ir::ValueId> slots_;
  std::size_t group_size_;
  std::size_t items_;
};

/// How long the device took over a finished command of a timed queue.
std::chrono::duration<double> duration_of(cl_event event);
/// From the end of one such command to the end of another.
std::chrono::duration<double> time_between(cl_event first, cl_event last);

/// A compiled graph.
struct Schedule {
  std::vector<Call> calls;
  std::vector<Fault> faults;
  /// For each slot.
  std::vector<Address> addresses;
  struct Port {
    ir::ValueId slot;
    std::size_t size;
  };
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  /// Its steps are the upload, the calls and the download.
  compiler::Description description;
};

std::unique_ptr<const compiler::Executable> make_executable(std::shared_ptr<Executor> executor,
                                                            Schedule schedule);

}  // namespace ulna::opencl
