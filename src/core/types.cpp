#include "ulna/types.h"

#include <algorithm>
#include <cmath>

#include "core/arithmetic.h"
#include "core/dtype.h"
#include "ulna/version.h"

namespace ulna {

std::string_view version() noexcept { return ULNA_VERSION; }

Shape::Shape(std::span<const std::int64_t> dims) {
  for (const std::int64_t dim : dims) push_back(dim);
}

Shape Shape::unranked() noexcept {
  Shape shape;
  shape.rank_ = -1;
  return shape;
}

bool Shape::is_static() const noexcept {
  return has_rank() && std::ranges::none_of(dims_, [](std::int64_t dim) { return dim < 0; });
}

std::int64_t Shape::elements() const {
  if (!has_rank()) return any;
  // Zeros are left out, so that no product of some of the dimensions can overflow either.
  std::int64_t product = 1;
  for (const std::int64_t dim : *this) product = checked_product(product, std::max<std::int64_t>(dim, 1));
  if (std::ranges::find(*this, 0) != end()) return 0;
  return is_static() ? product : any;
}

void Shape::push_back(std::int64_t dim) {
  if (rank() == max_rank) fail(ErrorKind::limit, "a tensor can have at most {} dimensions", max_rank);
  dims_[rank_++] = dim;
}

void Shape::throw_unranked() {
  fail(ErrorKind::unsupported, "the rank of a tensor is needed here, but is not known until the model runs");
}

void Shape::throw_bad_axis(std::int64_t axis) const {
  fail(ErrorKind::invalid_model, "shape {} has no axis {}", *this, axis);
}

std::string to_string(const Shape& shape) {
  if (!shape.has_rank()) return "[...]";
  std::vector<std::string> dims;
  for (const std::int64_t dim : shape) dims.push_back(dim == any ? "?" : std::to_string(dim));
  return text_of(dims);
}

struct Quantization::Parameters {
  std::vector<float> scales;
  std::vector<std::int32_t> zero_points;
  int axis = 0;
  std::int64_t block_size = 0;

  bool operator==(const Parameters&) const = default;
};

Quantization::Quantization(float scale, std::int32_t zero_point) : Quantization({scale}, {zero_point}, 0) {}

Quantization::Quantization(std::vector<float> scales, std::vector<std::int32_t> zero_points, int axis,
                           std::int64_t block_size) {
  if (zero_points.empty()) zero_points.resize(scales.size());
  require(!scales.empty() && scales.size() == zero_points.size(),
          "quantization has {} scales and {} zero points", scales.size(), zero_points.size());
  require(axis >= 0 && block_size >= 0, "quantization has axis {} and block size {}", axis, block_size);
  const bool per_tensor = scales.size() == 1;
  // Quantizers give an all-zero channel the scale 0, and a block's scale may be negative.
  for (const float scale : scales) {
    require(std::isfinite(scale) && (scale > 0 || !per_tensor), "{} is not a valid quantization scale",
            scale);
  }
  parameters_ = std::make_shared<const Parameters>(Parameters{
      std::move(scales), std::move(zero_points), per_tensor ? 0 : axis, per_tensor ? 0 : block_size});
}

std::span<const float> Quantization::scales() const noexcept {
  return parameters_ ? parameters_->scales : std::span<const float>();
}

std::span<const std::int32_t> Quantization::zero_points() const noexcept {
  return parameters_ ? parameters_->zero_points : std::span<const std::int32_t>();
}

float Quantization::scale() const {
  require_supported(is_per_tensor(), "a tensor with one scale is needed here, not one with {}",
                    scales().size());
  return scales().front();
}

std::int32_t Quantization::zero_point() const {
  static_cast<void>(scale());
  return zero_points().front();
}

int Quantization::axis() const noexcept { return parameters_ ? parameters_->axis : 0; }
std::int64_t Quantization::block_size() const noexcept { return parameters_ ? parameters_->block_size : 0; }

bool Quantization::operator==(const Quantization& other) const noexcept {
  return parameters_ == other.parameters_ || (*this && other && *parameters_ == *other.parameters_);
}

std::string to_string(const Quantization& quantization) {
  if (!quantization) return "not quantized";
  if (quantization.is_per_tensor()) {
    return text("scale {}, zero point {}", quantization.scale(), quantization.zero_point());
  }
  const std::string blocks =
      quantization.block_size() > 0 ? text(" in blocks of {}", quantization.block_size()) : "";
  return text("{} scales along axis {}{}", quantization.scales().size(), quantization.axis(), blocks);
}

std::size_t TensorType::byte_size() const {
  require_argument(shape.is_static(), "a tensor cannot have the open shape {}", shape);
  return divide_up(checked_product(shape.elements(), bits_of(dtype)), 8);
}

std::string to_string(const TensorType& type) {
  return text(type.quantization ? "{}{} ({})" : "{}{}", type.dtype, type.shape, type.quantization);
}

}  // namespace ulna
