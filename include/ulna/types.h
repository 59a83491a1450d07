// What a tensor holds: element type, shape and quantization.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace ulna {

/// Element types. `boolean` takes one byte. `i4` and `u4` are for weights: two to a byte, low half first.
enum class DType : std::uint8_t {
  f32,
  f16,
  bf16,
  f64,
  i8,
  u8,
  i16,
  u16,
  i32,
  u32,
  i64,
  u64,
  boolean,
  i4,
  u4
};

/// A dimension that is open until the model runs.
inline constexpr std::int64_t any = -1;

/// The dimensions of a dense, row-major tensor. The default is a scalar's.
class Shape {
 public:
  static constexpr int max_rank = 8;

  Shape() = default;
  Shape(std::initializer_list<std::int64_t> dims) : Shape(std::span(dims.begin(), dims.size())) {}
  explicit Shape(std::span<const std::int64_t> dims);

  /// A shape of which not even the rank is known before the model runs.
  static Shape unranked() noexcept;

  bool has_rank() const noexcept { return rank_ >= 0; }
  /// True if the rank and every dimension are known.
  bool is_static() const noexcept;
  /// Throws for an unranked shape, as do the other accessors of dimensions.
  int rank() const {
    if (!has_rank()) throw_unranked();
    return rank_;
  }
  /// The number of elements, or `any` if that is open.
  std::int64_t elements() const;

  /// A negative `axis` counts from the end. Throws if it is out of range.
  std::int64_t operator[](std::int64_t axis) const { return dims_[index_of(axis)]; }
  std::int64_t& operator[](std::int64_t axis) { return dims_[index_of(axis)]; }
  const std::int64_t* begin() const noexcept { return dims_.data(); }
  const std::int64_t* end() const { return dims_.data() + rank(); }
  void push_back(std::int64_t dim);

  friend bool operator==(const Shape&, const Shape&) = default;

 private:
  [[noreturn]] static void throw_unranked();
  [[noreturn]] void throw_bad_axis(std::int64_t axis) const;
  std::size_t index_of(std::int64_t axis) const {
    if (axis < -rank() || axis >= rank_) throw_bad_axis(axis);
    return static_cast<std::size_t>(axis < 0 ? axis + rank_ : axis);
  }

  std::array<std::int64_t, max_rank> dims_{};
  int rank_ = 0;
};

/// How stored integers stand for real numbers: real = (stored - zero point) * scale. Cheap to copy.
class Quantization {
 public:
  /// Not quantized.
  Quantization() = default;
  /// One scale for the whole tensor.
  Quantization(float scale, std::int32_t zero_point);
  /// One scale for each index along `axis`. With a `block_size`, one for each run of that many elements
  /// along `axis`, laid out like the tensor. Empty `zero_points` are all 0.
  Quantization(std::vector<float> scales, std::vector<std::int32_t> zero_points, int axis,
               std::int64_t block_size = 0);

  explicit operator bool() const noexcept { return parameters_ != nullptr; }
  bool is_per_tensor() const noexcept { return scales().size() == 1; }
  /// Both are empty if there is no quantization, and otherwise have the same length.
  std::span<const float> scales() const noexcept;
  std::span<const std::int32_t> zero_points() const noexcept;
  /// The only scale or zero point. Throws unless `is_per_tensor()`.
  float scale() const;
  std::int32_t zero_point() const;
  int axis() const noexcept;
  std::int64_t block_size() const noexcept;

  bool operator==(const Quantization& other) const noexcept;

 private:
  struct Parameters;
  std::shared_ptr<const Parameters> parameters_;
};

struct TensorType {
  DType dtype = DType::f32;
  Shape shape = {};
  Quantization quantization = {};

  /// The bytes that the elements take. Throws if the shape is open.
  std::size_t byte_size() const;

  friend bool operator==(const TensorType&, const TensorType&) = default;
};

/// As in messages: "f32", "[1,?,3]", "u8[1,224,224,3] (scale 0.5, zero point 128)".
std::string to_string(DType dtype);
std::string to_string(const Shape& shape);
std::string to_string(const Quantization& quantization);
std::string to_string(const TensorType& type);

}  // namespace ulna
