#pragma once

#include <cstddef>
#include <memory>
#include <span>

namespace ulna {

/// The elements of a tensor that the host cannot address. Both calls return when the copy is done.
class DeviceMemory {
 public:
  virtual ~DeviceMemory() = default;
  virtual void read(std::span<std::byte> to) const = 0;
  virtual void write(std::span<const std::byte> from) const = 0;
  /// A view of some of the bytes, which keeps them alive.
  virtual std::shared_ptr<const DeviceMemory> part(std::size_t offset, std::size_t size) const = 0;
  virtual bool overlaps(const DeviceMemory& other) const = 0;
};

}  // namespace ulna
