#pragma once

#include <bit>
#include <cstddef>
#include <memory>
#include <span>
#include <type_traits>
#include <vector>

#include "ulna/types.h"

namespace ulna {

/// The element type that stands for the C++ type `T`.
template <typename T>
  requires std::is_arithmetic_v<T> && (sizeof(T) <= 8)
constexpr DType dtype_of() {
  using enum DType;
  if (std::is_same_v<T, bool>) return boolean;
  if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? f32 : f64;
  const auto by_size = std::is_signed_v<T> ? std::array{i8, i16, i32, i64} : std::array{u8, u16, u32, u64};
  return by_size[std::countr_zero(sizeof(T))];
}

struct Internals;

/// A dense, row-major array, in host memory unless "ulna/opencl.h" made it. Copies share their elements.
class Tensor {
 public:
  /// No tensor at all; false in a condition.
  Tensor() = default;
  /// Allocates elements whose bytes are all zero.
  explicit Tensor(TensorType type);
  /// Copies `values`, of which there must be as many as `shape` has elements.
  template <typename T>
  Tensor(const Shape& shape, const std::vector<T>& values, const Quantization& quantization = {})
      : Tensor(copy_of({dtype_of<T>(), shape, quantization}, std::as_bytes(std::span(values)))) {}

  /// Copies `bytes`, of which there must be `type.byte_size()`.
  static Tensor copy_of(TensorType type, std::span<const std::byte> bytes);
  /// Views the caller's memory, which must hold `type.byte_size()` bytes and outlive the tensor, or be kept
  /// alive by `owner`. A view of const memory is read-only.
  static Tensor borrow(TensorType type, void* data, std::shared_ptr<const void> owner = nullptr);
  static Tensor borrow(TensorType type, const void* data, std::shared_ptr<const void> owner = nullptr);

  explicit operator bool() const noexcept { return exists_; }
  const TensorType& type() const noexcept { return type_; }
  DType dtype() const noexcept { return type_.dtype; }
  const Shape& shape() const noexcept { return type_.shape; }
  const Quantization& quantization() const noexcept { return type_.quantization; }

  /// The host cannot see the elements of such a tensor: `bytes` is empty, and the other accessors throw.
  bool is_on_device() const noexcept { return on_device_; }

  std::span<const std::byte> bytes() const noexcept { return {data_, byte_size_}; }
  /// Throws if the tensor is read-only.
  std::span<std::byte> mutable_bytes() const;

  /// The stored elements. Throws unless `T` is the element type and the memory is aligned for it.
  template <typename T>
  std::span<const T> values() const {
    check_access(dtype_of<T>());
    return {reinterpret_cast<const T*>(data_), byte_size_ / sizeof(T)};
  }
  template <typename T>
  std::span<T> mutable_values() const {
    check_access(dtype_of<T>());
    return {reinterpret_cast<T*>(mutable_bytes().data()), byte_size_ / sizeof(T)};
  }

  /// The same bytes, seen as another type of the same size.
  Tensor view_as(TensorType type) const;
  /// What keeps the elements alive; null for memory that is only borrowed.
  const std::shared_ptr<const void>& owner() const noexcept { return owner_; }

 private:
  friend Internals;
  void check_access(DType wanted) const;

  TensorType type_;
  std::byte* data_ = nullptr;
  std::size_t byte_size_ = 0;
  std::shared_ptr<const void> owner_;
  bool exists_ = false;
  bool writable_ = false;
  bool on_device_ = false;
};

}  // namespace ulna
