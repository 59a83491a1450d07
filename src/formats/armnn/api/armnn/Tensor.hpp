// Shapes, tensor types, and views of the caller's memory.
#pragma once

#include <algorithm>

#include "Optional.hpp"
#include "Types.hpp"

namespace armnn {
inline namespace on_ulna {

constexpr unsigned GetDataTypeSize(DataType type) {
  switch (type) {
    case DataType::Signed64: return 8;
    case DataType::Float32:
    case DataType::Signed32: return 4;
    case DataType::BFloat16:
    case DataType::Float16:
    case DataType::QSymmS16: return 2;
    default: return 1;
  }
}
constexpr bool IsQuantized8BitType(DataType type) {
  return type == DataType::QAsymmU8 || type == DataType::QAsymmS8 || type == DataType::QSymmS8;
}
constexpr bool IsQuantizedType(DataType type) {
  return type == DataType::QSymmS16 || IsQuantized8BitType(type);
}

class TensorShape {
 public:
  TensorShape() = default;
  /// Sizes of 0, to be set later.
  TensorShape(unsigned rank, bool specified = true) { SetNumDimensions(rank, specified); }
  TensorShape(unsigned rank, const unsigned* sizes, const bool* specified = nullptr) : TensorShape(rank) {
    for (unsigned i = 0; i < rank; ++i) {
      specified_[i] = specified == nullptr || specified[i];
      sizes_[i] = specified_[i] ? sizes[i] : 0;
    }
  }
  TensorShape(std::initializer_list<unsigned> sizes)
      : TensorShape(static_cast<unsigned>(sizes.size()), sizes.begin()) {}
  TensorShape(std::initializer_list<unsigned> sizes, std::initializer_list<bool> specified) {
    ConditionalThrow<InvalidArgumentException>(sizes.size() == specified.size(), "each size needs one flag");
    *this = TensorShape(static_cast<unsigned>(sizes.size()), sizes.begin(), specified.begin());
  }
  explicit TensorShape(Dimensionality dimensionality) : dimensionality_(dimensionality) {
    if (dimensionality != Dimensionality::Scalar) return;
    rank_ = sizes_[0] = 1;
    specified_[0] = true;
  }

  Dimensionality GetDimensionality() const { return dimensionality_; }
  /// A scalar has one, of size 1.
  unsigned GetNumDimensions() const { return rank_; }
  /// Counts the dimensions that are specified.
  unsigned GetNumElements() const {
    unsigned count = IsAtLeastOneDimensionSpecified() ? 1 : 0;
    for (unsigned i = 0; i < rank_; ++i) count *= specified_[i] ? sizes_[i] : 1;
    return count;
  }
  bool GetDimensionSpecificity(unsigned axis) const { return specified_[checked(axis)]; }
  bool AreAllDimensionsSpecified() const {
    return dimensionality_ != Dimensionality::NotSpecified && count_specified() == rank_;
  }
  bool IsAtLeastOneDimensionSpecified() const { return count_specified() > 0; }

  unsigned operator[](unsigned axis) const { return sizes_[checked(axis)]; }
  unsigned& operator[](unsigned axis) { return sizes_[checked(axis)]; }
  void SetDimensionSize(unsigned axis, unsigned size) {
    sizes_[checked(axis)] = size;
    specified_[axis] = true;
  }
  void SetNumDimensions(unsigned rank, bool specified = false) {
    if (rank > MaxNumOfTensorDimensions)
      throw InvalidArgumentException("a tensor has 5 dimensions at most, not " + std::to_string(rank));
    *this = TensorShape();
    rank_ = rank;
    std::fill_n(specified_.begin(), rank, specified);
  }

  bool operator==(const TensorShape& other) const {
    return dimensionality_ == other.dimensionality_ && rank_ == other.rank_ && sizes_ == other.sizes_ &&
           specified_ == other.specified_;
  }
  bool operator!=(const TensorShape& other) const { return !(*this == other); }

 private:
  unsigned checked(unsigned axis) const {
    if (axis >= rank_) throw InvalidArgumentException("the shape has no dimension " + std::to_string(axis));
    return axis;
  }
  unsigned count_specified() const {
    return static_cast<unsigned>(std::count(specified_.begin(), specified_.end(), true));
  }

  std::array<unsigned, MaxNumOfTensorDimensions> sizes_{};
  std::array<bool, MaxNumOfTensorDimensions> specified_{};
  unsigned rank_ = 0;
  Dimensionality dimensionality_ = Dimensionality::Specified;
};

class TensorInfo {
 public:
  TensorInfo() = default;
  TensorInfo(const TensorShape& shape, DataType type, float scale = 1, std::int32_t offset = 0,
             bool constant = false)
      : shape_(shape), type_(type), scales_{scale}, offset_(offset), constant_(constant) {}
  TensorInfo(unsigned rank, const unsigned* sizes, DataType type, float scale = 1, std::int32_t offset = 0,
             bool constant = false)
      : TensorInfo(TensorShape(rank, sizes), type, scale, offset, constant) {}
  TensorInfo(const TensorShape& shape, DataType type, const std::vector<float>& scales, unsigned axis,
             bool constant = false)
      : shape_(shape), type_(type), scales_(scales), axis_(axis), constant_(constant) {}
  TensorInfo(unsigned rank, const unsigned* sizes, DataType type, const std::vector<float>& scales,
             unsigned axis, bool constant = false)
      : TensorInfo(TensorShape(rank, sizes), type, scales, axis, constant) {}

  const TensorShape& GetShape() const { return shape_; }
  TensorShape& GetShape() { return shape_; }
  void SetShape(const TensorShape& shape) { shape_ = shape; }
  unsigned GetNumDimensions() const { return shape_.GetNumDimensions(); }
  unsigned GetNumElements() const { return shape_.GetNumElements(); }
  unsigned GetNumBytes() const { return GetNumElements() * GetDataTypeSize(type_); }
  DataType GetDataType() const { return type_; }
  void SetDataType(DataType type) { type_ = type; }

  bool IsQuantized() const { return IsQuantizedType(type_); }
  bool HasMultipleQuantizationScales() const { return scales_.size() > 1; }
  bool HasPerAxisQuantization() const { return HasMultipleQuantizationScales() || axis_.has_value(); }
  std::vector<float> GetQuantizationScales() const { return scales_; }
  void SetQuantizationScales(const std::vector<float>& scales) { scales_ = scales; }
  float GetQuantizationScale() const { return scales_.empty() ? 1 : scales_[0]; }
  void SetQuantizationScale(float scale) { scales_.assign(1, scale); }
  std::int32_t GetQuantizationOffset() const { return offset_; }
  void SetQuantizationOffset(std::int32_t offset) { offset_ = offset; }
  Optional<unsigned> GetQuantizationDim() const { return axis_; }
  void SetQuantizationDim(const Optional<unsigned>& axis) { axis_ = axis; }
  bool IsConstant() const { return constant_; }
  void SetConstant(bool constant = true) { constant_ = constant; }

  bool IsTypeSpaceMatch(const TensorInfo& other) const {
    return type_ == other.type_ && (!IsQuantized() || (scales_ == other.scales_ && offset_ == other.offset_));
  }
  bool operator==(const TensorInfo& other) const {
    return shape_ == other.shape_ && type_ == other.type_ && scales_ == other.scales_ &&
           offset_ == other.offset_ && axis_ == other.axis_ && constant_ == other.constant_;
  }
  bool operator!=(const TensorInfo& other) const { return !(*this == other); }

 private:
  TensorShape shape_;
  DataType type_ = DataType::Float32;
  std::vector<float> scales_ = {1};
  std::int32_t offset_ = 0;
  Optional<unsigned> axis_;
  bool constant_ = false;
};

/// Views memory, and does not own it.
template <typename Memory>
class BaseTensor {
 public:
  BaseTensor() = default;
  BaseTensor(TensorInfo info, Memory memory) : info_(std::move(info)), memory_(memory) {}

  const TensorInfo& GetInfo() const { return info_; }
  TensorInfo& GetInfo() { return info_; }
  const TensorShape& GetShape() const { return info_.GetShape(); }
  TensorShape& GetShape() { return info_.GetShape(); }
  DataType GetDataType() const { return info_.GetDataType(); }
  unsigned GetNumDimensions() const { return info_.GetNumDimensions(); }
  unsigned GetNumElements() const { return info_.GetNumElements(); }
  unsigned GetNumBytes() const { return info_.GetNumBytes(); }
  Memory GetMemoryArea() const { return memory_; }

 private:
  TensorInfo info_;
  Memory memory_ = nullptr;
};

class Tensor : public BaseTensor<void*> {
 public:
  using BaseTensor::BaseTensor;
};

/// Its info need not be marked constant, which programs for 20.08 cannot do.
class ConstTensor : public BaseTensor<const void*> {
 public:
  using BaseTensor::BaseTensor;
  ConstTensor() = default;
  ConstTensor(const Tensor& other) : BaseTensor(other.GetInfo(), other.GetMemoryArea()) {}
  template <typename Container, typename = typename Container::value_type>
  ConstTensor(const TensorInfo& info, const Container& elements) : BaseTensor(info, elements.data()) {
    if (const std::size_t size = elements.size() * sizeof *elements.data(); size != info.GetNumBytes()) {
      throw InvalidArgumentException("the tensor takes " + std::to_string(info.GetNumBytes()) +
                                     " bytes, but the container has " + std::to_string(size));
    }
  }
};

using BindingPointInfo = std::pair<LayerBindingId, TensorInfo>;
using InputTensors = std::vector<std::pair<LayerBindingId, ConstTensor>>;
using OutputTensors = std::vector<std::pair<LayerBindingId, Tensor>>;

}  // namespace on_ulna
}  // namespace armnn
