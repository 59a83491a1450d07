// Devices, what they can do, and memory on them.
#pragma once

#include <optional>
#include <vector>

#include "backends/opencl/api.h"
#include "core/device_memory.h"

namespace ulna::opencl {

struct Device {
  explicit Device(cl_device_id id);

  cl_device_id id;
  std::string name;
  /// Changes whenever compiled programs or tunings may have to.
  std::string identity;
  bool is_gpu;
  std::int64_t compute_units;
  std::int64_t most_group_size;
  std::int64_t local_bytes;
  /// Otherwise, as on Mali, local memory is global memory by another name.
  bool has_fast_local_memory;
  std::size_t most_parameter_bytes;
  std::size_t most_buffer_bytes;
  std::size_t memory_bytes;
  bool has_half_arithmetic;
  bool has_tensor_cores;
};

/// Every device of every platform, GPUs first. Throws a `device` error if there is none.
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

class Buffer final : public DeviceMemory {
 public:
  /// New memory. It is touched at once, since drivers otherwise put off finding that they have too little.
  Buffer(std::shared_ptr<const Queue> queue, std::size_t size);
  Buffer(std::shared_ptr<const Queue> queue, std::span<const std::byte> bytes);
  /// The caller's, which must hold `size` bytes.
  Buffer(std::shared_ptr<const Queue> queue, cl_mem memory, std::size_t size);

  cl_mem get() const { return memory_.get(); }
  cl_context context() const { return queue_->context(); }
  std::size_t size() const { return size_; }

  void read(std::span<std::byte> to) const override;
  void write(std::span<const std::byte> from) const override;
  bool overlaps(const DeviceMemory& other) const override;

 private:
  std::shared_ptr<const Queue> queue_;
  Owned<cl_mem> memory_;
  std::size_t size_;
  /// Where it lies in the buffer that it is a part of, or else in itself.
  cl_mem whole_ = memory_.get();
  std::size_t offset_ = 0;
};

}  // namespace ulna::opencl
