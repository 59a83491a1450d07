// Devices, what they can do, and queues on them.
#pragma once

#include <optional>
#include <vector>

#include "backends/opencl/api.h"

namespace ulna::opencl {

/// Whose instruction multiplies four pairs of bytes and sums them.
enum class ByteDot : std::uint8_t { arm_accumulating, arm, qualcomm, khronos };

struct Device {
  explicit Device(cl_device_id id);

  cl_device_id id;
  std::string name;
  /// Changes whenever compiled programs or tunings may have to.
  std::string identity;
  bool is_gpu;
  std::int64_t compute_units;
  std::int64_t most_group_size;
  /// How many work-items run in lockstep.
  std::int64_t warp_size;
  std::int64_t local_bytes;
  /// Otherwise, as on Mali, local memory is global memory by another name.
  bool has_fast_local_memory;
  std::size_t most_parameter_bytes;
  std::size_t most_buffer_bytes;
  std::size_t memory_bytes;
  bool has_half_arithmetic;
  bool has_tensor_cores;
  /// What the groups on one compute unit share, and about how many registers a work-item has before it
  /// spills.
  std::int64_t unit_local_bytes;
  std::int64_t most_registers;
  /// Those that the driver offers, the best first.
  std::vector<ByteDot> byte_dots;
  bool shares_host_memory;
  /// Through Arm's extension.
  bool imports_host_memory;
  bool imports_dma_bufs;
  /// The driver holds commands back until the queue is flushed.
  bool needs_flushes;
};

/// Every device of every platform, GPUs first, but for those that fail to describe themselves.
/// Throws a `device` error if there is none.
std::vector<Device> list_devices();

/// An in-order queue, with its context and device.
class Queue {
 public:
  /// A new one. All such queues for a device share a context, so that tensors can pass between sessions.
  explicit Queue(const Device& device);
  /// The caller's.
  explicit Queue(cl_command_queue queue);

  const Device& device() const { return device_; }
  cl_context context() const { return context_.get(); }
  cl_command_queue get() const { return queue_.get(); }
  /// Another queue of the same context, whose commands can be timed.
  Owned<cl_command_queue> make_timed() const;

 private:
  Device device_;
  Owned<cl_context> context_;
  Owned<cl_command_queue> queue_;
};

}  // namespace ulna::opencl
