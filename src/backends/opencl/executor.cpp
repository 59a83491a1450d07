#include "backends/opencl/executor.h"

namespace ulna::opencl {
namespace {

constexpr std::size_t calls_per_flush = 12;

std::chrono::nanoseconds moment_of(cl_event event, cl_profiling_info moment) {
  return std::chrono::nanoseconds(query<cl_ulong>(cl().GetEventProfilingInfo, event, moment));
}

/// Waits for a queue however a run ends, since its commands point into the caller's memory.
class Drain {
 public:
  explicit Drain(cl_command_queue queue) : queue_(queue) {}
  Drain(const Drain&) = delete;
  Drain& operator=(const Drain&) = delete;
  // NOLINTNEXTLINE(bugprone-exception-escape): only the first use of the driver can throw.
  ~Drain() {
    if (queue_ != nullptr) cl().Finish(queue_);
  }

  void wait() { check(cl().Finish(std::exchange(queue_, nullptr)), "finish the run"); }

 private:
  cl_command_queue queue_;
};

/// The events of a run's commands, if anyone is listening.
class Timeline {
 public:
  explicit Timeline(compiler::StepListener* listener) : listener_(listener) {}
  Timeline(const Timeline&) = delete;
  Timeline& operator=(const Timeline&) = delete;
  // NOLINTNEXTLINE(bugprone-exception-escape): only the first use of the driver can throw.
  ~Timeline() {
    for (const auto& [step, event] : events_) {
      if (event != nullptr) Release()(event);
    }
  }

  cl_event* event_for(std::size_t step) {
    return listener_ == nullptr ? nullptr : &events_.emplace_back(step, nullptr).second;
  }

  void report(std::size_t steps) const {
    if (listener_ == nullptr) return;
    std::vector<std::chrono::duration<double>> times(steps, std::chrono::duration<double>::zero());
    for (const auto& [step, event] : events_) times[step] += duration_of(event);
    for (std::size_t step = 0; step < steps; ++step) listener_->on_step(step, times[step]);
  }

 private:
  compiler::StepListener* listener_;
  std::vector<std::pair<std::size_t, cl_event>> events_;
};

class Executable final : public compiler::Executable {
 public:
  Executable(std::shared_ptr<Executor> executor, Schedule schedule)
      : executor_(std::move(executor)), schedule_(std::move(schedule)), addresses_(schedule_.addresses) {
    std::set<ir::ValueId> ports;
    for (const auto* list : {&schedule_.inputs, &schedule_.outputs}) {
      for (const Schedule::Port& port : *list) ports.insert(port.slot);
    }
    for (const Call& call : schedule_.calls)
      touches_port_.push_back(
          std::ranges::any_of(call.slots(), [&](ir::ValueId slot) { return ports.contains(slot); }));
  }

  const compiler::Description& describe() const override { return schedule_.description; }

  bool takes(const DeviceMemory& memory) const override {
    const auto* buffer = dynamic_cast<const Buffer*>(&memory);
    return buffer != nullptr && buffer->context() == executor_->queue->context() &&
           buffer->start() % vector_alignment == 0;
  }

  void run(const compiler::RunContext& context) const override {
    const std::scoped_lock lock(executor_->mutex);
    executor_->reserve(schedule_.description.device_workspace_size);
    cl_command_queue queue = context.listener != nullptr ? executor_->timed_queue() : executor_->queue->get();
    Timeline timeline(context.listener);
    SharedPorts shared;
    try {
      Drain drain(queue);
      enqueue(queue, context, timeline, shared);
      const StatusWords* status = schedule_.faults.empty() ? nullptr : &executor_->fetch_status(queue);
      // The outputs are not pinned, so this read blocks. Otherwise NVIDIA's driver would hand it to another
      // thread, which takes as long as ten launches.
      transfer(cl().EnqueueReadBuffer, CL_TRUE, queue, schedule_.outputs, context.outputs, timeline,
               1 + schedule_.calls.size());
      drain.wait();
      const auto [fault, overflow] = status != nullptr ? *status : StatusWords{};
      // An overflow comes first, since it may have caused the fault.
      if (overflow != 0) throw compiler::HalfOverflow(schedule_.faults.at(overflow - 1).message);
      if (fault != 0) throw Error(ErrorKind::invalid_argument, schedule_.faults.at(fault - 1).message);
    } catch (const Error&) {
      executor_->clear_status();
      throw;
    }
    timeline.report(schedule_.description.steps.size());
  }

 private:
  /// The caller's tensors that the device uses where they lie in the host's memory, for one run.
  struct SharedPort {
    Owned<cl_mem> memory;
    std::size_t written_bytes;
  };
  using SharedPorts = std::vector<SharedPort>;

  void place(std::span<const Schedule::Port> ports, std::span<const compiler::Buffer> buffers,
             bool are_written, SharedPorts& shared) const {
    for (std::size_t i = 0; i < ports.size(); ++i) {
      Address& address = addresses_[ports[i].slot];
      if (const auto* buffer = static_cast<const Buffer*>(buffers[i].device)) {
        address = {buffer->get(), buffer->start()};
      } else if (Owned<cl_mem> memory =
                     try_sharing(*executor_->queue, {buffers[i].data, ports[i].size}, are_written)) {
        address = {memory.get()};
        shared.push_back({std::move(memory), are_written ? ports[i].size : 0});
      } else {
        address = schedule_.addresses[ports[i].slot];
      }
    }
  }

  void transfer(auto function, cl_bool blocks, cl_command_queue queue, std::span<const Schedule::Port> ports,
                std::span<const compiler::Buffer> buffers, Timeline& timeline, std::size_t step) const {
    for (std::size_t i = 0; i < ports.size(); ++i) {
      if (addresses_[ports[i].slot].buffer != nullptr || ports[i].size == 0) continue;
      check(function(queue, executor_->arena(), blocks, addresses_[ports[i].slot].offset, ports[i].size,
                     buffers[i].data, 0, nullptr, timeline.event_for(step)),
            "copy between the host and the device");
    }
  }

  void enqueue(cl_command_queue queue, const compiler::RunContext& context, Timeline& timeline,
               SharedPorts& shared) const {
    const Device& device = executor_->queue->device();
    place(schedule_.inputs, context.inputs, false, shared);
    place(schedule_.outputs, context.outputs, true, shared);
    transfer(cl().EnqueueWriteBuffer, CL_FALSE, queue, schedule_.inputs, context.inputs, timeline, 0);
    const bool is_bound = bound_generation_ == executor_->arena_generation();
    for (std::size_t i = 0; i < schedule_.calls.size(); ++i) {
      context.stop.check();
      if (!is_bound || touches_port_[i]) schedule_.calls[i].bind(*executor_, addresses_);
      schedule_.calls[i].enqueue(queue, timeline.event_for(1 + i));
      // The device then works on the first kernels while the host queues the rest.
      if (device.needs_flushes && i % calls_per_flush == 1) check(cl().Flush(queue), "flush the queue");
    }
    for (const auto& [memory, written_bytes] : shared) {
      if (written_bytes > 0) hand_back(device, queue, memory.get(), written_bytes);
    }
    bound_generation_ = executor_->arena_generation();
  }

  std::shared_ptr<Executor> executor_;
  Schedule schedule_;
  std::vector<bool> touches_port_;
  // The executor's mutex guards these, and the kernels' arguments.
  mutable std::vector<Address> addresses_;
  mutable std::uint64_t bound_generation_ = 0;
};

}  // namespace

Executor::Executor(std::shared_ptr<const Queue> given, std::optional<compiler::DiskCache> cache)
    : queue(std::move(given)), disk(std::move(cache)), programs(queue, disk) {
  reserve(0);
}

void Executor::reserve(std::size_t size) {
  size = round_up(size, vector_alignment) + vector_alignment;
  if (arena_ && arena_->size() >= size) return;
  // Shapes that have grown once tend to go on growing.
  if (arena_)
    size = std::max(size, std::min(arena_->size() + arena_->size() / 4, queue->device().most_buffer_bytes));
  ++generation_;
  // The old arena goes first, so that the device never holds both.
  status_ = nullptr;
  arena_.emplace(queue, size);
  status_ = arena_->slice((size / vector_alignment - 1) * vector_alignment, sizeof(StatusWords));
  clear_status();
}

const StatusWords& Executor::fetch_status(cl_command_queue from) const {
  auto& words = *static_cast<StatusWords*>(fetched_status_.data());
  check(cl().EnqueueReadBuffer(from, arena(), CL_FALSE, status_offset(), sizeof words, words.data(), 0,
                               nullptr, nullptr),
        "read from the device");
  return words;
}

void Executor::clear_status() const {
  if (status_) status_->write(std::array<std::byte, sizeof(StatusWords)>{});
}

cl_command_queue Executor::timed_queue() {
  if (!timed_queue_) timed_queue_ = queue->make_timed();
  // The caller's own commands may be making the inputs.
  check(cl().Finish(queue->get()), "finish the queue");
  return timed_queue_.get();
}

Call::Call(Launch launch, const Built& built, std::vector<Fault>& faults)
    : kernel_(built.instantiate()),
      arguments_(std::move(launch.arguments)),
      group_size_(launch.group_size),
      items_(launch.group_size * launch.groups) {
  require_supported(std::in_range<std::int32_t>(items_), "a kernel would need {} work-items", items_);
  for (Argument& argument : arguments_) {
    if (const auto* place = std::get_if<Place>(&argument)) slots_.push_back(place->slot);
    if (auto* fault = std::get_if<Fault>(&argument)) {
      faults.push_back(std::move(*fault));
      argument = static_cast<std::int32_t>(faults.size());
    }
  }
}

bool Call::fits(const Device& device) const {
  return query<std::size_t>(cl().GetKernelWorkGroupInfo, kernel_.get(), device.id,
                            CL_KERNEL_WORK_GROUP_SIZE) >= group_size_;
}

bool Call::can_launch(const Executor& executor, std::span<const Address> addresses) const {
  bind(executor, addresses);
  cl_command_queue queue = executor.queue->get();
  cl_int status = cl().EnqueueNDRangeKernel(queue, kernel_.get(), 1, nullptr, &group_size_, &group_size_, 0,
                                            nullptr, nullptr);
  if (status == CL_SUCCESS) status = cl().Finish(queue);
  if (status == CL_OUT_OF_RESOURCES || status == CL_INVALID_WORK_GROUP_SIZE) return false;
  check(status, "launch a kernel");
  return true;
}

void Call::bind(const Executor& executor, std::span<const Address> addresses) const {
  cl_uint index = 0;
  const auto set = [&](auto value) {
    // It may be a handle.
    // NOLINTNEXTLINE(bugprone-sizeof-expression,bugprone-multi-level-implicit-pointer-conversion)
    check(cl().SetKernelArg(kernel_.get(), index++, sizeof value, &value), "set a kernel's argument");
  };
  for (const Argument& argument : arguments_) {
    if (const auto* place = std::get_if<Place>(&argument)) {
      set(cl_ulong{addresses[place->slot].offset});
    } else if (const auto* port = std::get_if<PortBuffer>(&argument)) {
      cl_mem own = addresses[port->slot].buffer;
      set(own != nullptr ? own : executor.arena());
    } else if (std::holds_alternative<Arena>(argument)) {
      set(executor.arena());
    } else if (const auto* constant = std::get_if<Constant>(&argument)) {
      set((*constant)->get());
    } else if (const auto* start = std::get_if<ConstantStart>(&argument)) {
      set(cl_uint{start->offset});
    } else if (const auto* integer = std::get_if<std::int32_t>(&argument)) {
      set(*integer);
    } else if (const auto* real = std::get_if<float>(&argument)) {
      set(*real);
    } else {
      set(cl_ulong{executor.status_offset()});
    }
  }
}

void Call::enqueue(cl_command_queue queue, cl_event* event) const {
  check(cl().EnqueueNDRangeKernel(queue, kernel_.get(), 1, nullptr, &items_, &group_size_, 0, nullptr, event),
        "launch a kernel");
}

Owned<cl_event> Call::enqueue_timed(cl_command_queue queue) const {
  cl_event event = nullptr;
  enqueue(queue, &event);
  return Owned<cl_event>(event);
}

std::chrono::duration<double> duration_of(cl_event event) {
  return moment_of(event, CL_PROFILING_COMMAND_END) - moment_of(event, CL_PROFILING_COMMAND_START);
}

std::chrono::duration<double> time_between(cl_event first, cl_event last) {
  return moment_of(last, CL_PROFILING_COMMAND_END) - moment_of(first, CL_PROFILING_COMMAND_END);
}

std::unique_ptr<const compiler::Executable> make_executable(std::shared_ptr<Executor> executor,
                                                            Schedule schedule) {
  return std::make_unique<Executable>(std::move(executor), std::move(schedule));
}

}  // namespace ulna::opencl
