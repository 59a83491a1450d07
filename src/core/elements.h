// Moves elements of any type to and from a few compute types, so that plain loops need no template for each
// pair of types. A constant in a mapped file may be misaligned; these functions accept that.
#pragma once

#include <concepts>
#include <span>
#include <vector>

#include "core/dtype.h"
#include "core/shape.h"
#include "ulna/tensor.h"

namespace ulna {

template <typename T>
concept ComputeType = std::same_as<T, double> || std::same_as<T, float> || std::same_as<T, std::int64_t> ||
                      std::same_as<T, std::uint64_t>;

/// Fills `values` with the stored elements from position `first` on.
template <ComputeType T>
void read_into(const Tensor& tensor, std::int64_t first, std::span<T> values);

/// Every stored element; none for an absent tensor.
template <ComputeType T>
std::vector<T> read(const Tensor& tensor) {
  std::vector<T> values(tensor ? tensor.shape().elements() : 0);
  read_into<T>(tensor, 0, values);
  return values;
}

/// Stores every element. Floats are truncated and saturated to fit an integer type; integers wrap.
template <ComputeType T>
void write(const Tensor& tensor, const std::vector<T>& values);

template <ComputeType T>
Tensor make_tensor(TensorType type, const std::vector<T>& values) {
  Tensor tensor(std::move(type));
  write(tensor, values);
  return tensor;
}

/// Calls `visit(T{})` with the compute type that holds every value of `dtype` exactly.
template <typename Visit>
void with_compute_type(DType dtype, const Visit& visit) {
  if (is_float(dtype)) {
    visit(double{});
  } else if (dtype == DType::u64) {
    visit(std::uint64_t{});
  } else {
    visit(std::int64_t{});
  }
}

/// Finds which of a tensor's scales and zero points applies to an element.
class ScaleIndex {
 public:
  explicit ScaleIndex(const TensorType& type);

  std::int64_t operator()(std::int64_t position) const {
    if (per_tensor_) return 0;
    const std::int64_t along = position / split_.inner % split_.extent;
    if (block_size_ == 0) return along;
    const std::int64_t outer = position / split_.inner / split_.extent;
    return (outer * blocks_ + along / block_size_) * split_.inner + position % split_.inner;
  }

 private:
  bool per_tensor_;
  AxisSplit split_{};
  std::int64_t block_size_ = 0;
  std::int64_t blocks_ = 0;
};

/// The stored integers, less their zero points.
Ints read_centred(const Tensor& tensor);

/// The real numbers that the elements stand for. Dequantizing is one fp32 multiplication.
std::vector<double> read_real(const Tensor& tensor);
/// The inverse. Quantizing is one fp32 division, rounded half to even and saturated; NaN becomes 0.
void write_real(const Tensor& tensor, std::vector<double> values);
/// The stored value that `write_real` gives `value`.
double quantize(double value, float scale, std::int32_t zero_point, DType dtype);

}  // namespace ulna
