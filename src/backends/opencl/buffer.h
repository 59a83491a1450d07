// Memory on a device.
#pragma once

#include "backends/opencl/device.h"
#include "core/device_memory.h"

namespace ulna::opencl {

/// Kernels load vectors of up to this many bytes, so a tensor must start at a multiple of it.
inline constexpr std::size_t vector_alignment = 32;

class Buffer final : public DeviceMemory {
 public:
  /// New memory. It is touched at once, since drivers otherwise put off finding that they have too little.
  Buffer(std::shared_ptr<const Queue> queue, std::size_t size);
  Buffer(std::shared_ptr<const Queue> queue, std::span<const std::byte> bytes);
  /// The caller's, which must hold `size` bytes.
  Buffer(std::shared_ptr<const Queue> queue, cl_mem memory, std::size_t size);

  cl_mem get() const { return memory_.get(); }
  /// Where its bytes start in `get()`.
  std::size_t start() const { return start_; }
  cl_context context() const { return queue_->context(); }
  std::size_t size() const { return size_; }

  void read(std::span<std::byte> to) const override;
  void write(std::span<const std::byte> from) const override;
  std::shared_ptr<const Buffer> slice(std::size_t offset, std::size_t size) const;
  std::shared_ptr<const DeviceMemory> part(std::size_t offset, std::size_t size) const override {
    return slice(offset, size);
  }
  bool overlaps(const DeviceMemory& other) const override;

 private:
  std::shared_ptr<const Queue> queue_;
  std::shared_ptr<std::remove_pointer_t<cl_mem>> memory_;
  std::size_t size_;
  std::size_t start_ = 0;
  /// The caller's memory may be a sub-buffer. This is the buffer that it lies in, or else itself, and where.
  cl_mem whole_ = memory_.get();
  std::size_t offset_ = 0;
};

/// Host memory that the driver has allocated, and so can fill without a copy of its own.
class PinnedMemory {
 public:
  PinnedMemory(std::shared_ptr<const Queue> queue, std::size_t size);
  PinnedMemory(const PinnedMemory&) = delete;
  PinnedMemory& operator=(const PinnedMemory&) = delete;
  ~PinnedMemory();  // NOLINT(bugprone-exception-escape)

  void* data() const { return data_; }

 private:
  std::shared_ptr<const Queue> queue_;
  Owned<cl_mem> memory_;
  void* data_ = nullptr;
};

/// The host's own bytes as memory of a device that shares them. Null if the driver would copy them, or if a
/// copy is quicker.
Owned<cl_mem> try_sharing(const Queue& queue, std::span<std::byte> bytes, bool is_written);
/// Queues what makes a device's writes to such memory visible to the host.
void hand_back(const Device& device, cl_command_queue queue, cl_mem shared, std::size_t size);

/// Null if the driver cannot import it.
Owned<cl_mem> try_importing_dma_buf(const Queue& queue, int descriptor, std::size_t size);

}  // namespace ulna::opencl
