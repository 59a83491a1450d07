// armnnUtils.

#include "armnn/backends/TensorHandle.hpp"
#include "armnnUtils/FloatingPointConverter.hpp"
#include "armnnUtils/Permute.hpp"
#include "armnnUtils/TensorUtils.hpp"
#include "internal.h"
#include "ulna/unstable/elements.h"

namespace armnnUtils {
namespace {

using armnn::check_argument;
using armnn::PermutationVector;
using armnn::TensorShape;
using Sizes = std::vector<unsigned>;

Sizes sizes_of(const TensorShape& shape) {
  Sizes sizes(shape.GetNumDimensions());
  for (unsigned axis = 0; axis < sizes.size(); ++axis) sizes[axis] = shape[axis];
  return sizes;
}

TensorShape shape_from(const Sizes& sizes) { return {static_cast<unsigned>(sizes.size()), sizes.data()}; }

PermutationVector inverse(const PermutationVector& mappings) {
  Sizes axes(mappings.GetSize());
  for (unsigned axis = 0; axis < axes.size(); ++axis) axes[mappings[axis]] = axis;
  return {axes.data(), mappings.GetSize()};
}

void convert(ulna::DType from, const void* source, std::size_t count, ulna::DType to, void* result) {
  const ulna::Shape shape{static_cast<std::int64_t>(count)};
  const std::vector<double> values =
      ulna::unstable::stored_values(ulna::Tensor::borrow({from, shape}, source));
  std::ranges::copy(ulna::unstable::from_stored_values({to, shape}, values).bytes(),
                    static_cast<std::byte*>(result));
}

}  // namespace

TensorShape TransposeTensorShape(const TensorShape& source, const PermutationVector& mappings) {
  check_argument(mappings.GetSize() == source.GetNumDimensions(), "{} mappings do not suit {}",
                 mappings.GetSize(), sizes_of(source));
  Sizes sizes;
  for (const unsigned axis : mappings) sizes.push_back(source[axis]);
  return shape_from(sizes);
}

armnn::TensorInfo TransposeTensorShape(const armnn::TensorInfo& source, const PermutationVector& mappings) {
  armnn::TensorInfo result = source;
  result.SetShape(TransposeTensorShape(source.GetShape(), mappings));
  if (const auto axis = source.GetQuantizationDim())
    result.SetQuantizationDim(inverse(mappings)[axis.value()]);
  return result;
}

void Transpose(const TensorShape& shape, const PermutationVector& mappings, const void* source, void* result,
               std::size_t element_size) {
  check_argument(source != nullptr && result != nullptr, "the memory is null");
  // An element's bytes are a last axis that stays where it is.
  ulna::Shape bytes = ulna::arm::shape_of(shape);
  ulna::Ints order(mappings.begin(), mappings.end());
  check_argument(order.size() == shape.GetNumDimensions(), "{} do not suit {}", order, bytes);
  if (bytes == ulna::Shape()) bytes = {1};
  order.push_back(std::ssize(order));
  bytes.push_back(static_cast<std::int64_t>(element_size));
  const ulna::Tensor moved =
      ulna::arm::transposed(ulna::Tensor::borrow({ulna::DType::u8, bytes}, source), order);
  std::ranges::copy(moved.bytes(), static_cast<std::byte*>(result));
}

TensorShape Permuted(const TensorShape& source, const PermutationVector& mappings) {
  return TransposeTensorShape(source, inverse(mappings));
}

armnn::TensorInfo Permuted(const armnn::TensorInfo& source, const PermutationVector& mappings) {
  return TransposeTensorShape(source, inverse(mappings));
}

void Permute(const TensorShape& shape, const PermutationVector& mappings, const void* source, void* result,
             std::size_t element_size) {
  Transpose(TransposeTensorShape(shape, mappings), inverse(mappings), source, result, element_size);
}

void FloatingPointConverter::ConvertFloat32To16(const float* source, std::size_t count, void* result) {
  convert(ulna::DType::f32, source, count, ulna::DType::f16, result);
}

void FloatingPointConverter::ConvertFloat16To32(const void* source, std::size_t count, float* result) {
  convert(ulna::DType::f16, source, count, ulna::DType::f32, result);
}

TensorShape GetTensorShape(unsigned batch, unsigned channels, unsigned height, unsigned width,
                           armnn::DataLayout layout) {
  if (layout == armnn::DataLayout::NHWC) return {batch, height, width, channels};
  check_argument(layout == armnn::DataLayout::NCHW, "{} is not a layout of four dimensions",
                 GetDataLayoutName(layout));
  return {batch, channels, height, width};
}

std::pair<float, float> FindMinMax(armnn::ITensorHandle* tensor) {
  // Only Ulna's own handles know their type. Arm NN takes every tensor for floats.
  const auto* typed = dynamic_cast<const armnn::ConstTensorHandle*>(tensor);
  const armnn::TensorInfo info = typed != nullptr
                                     ? typed->GetTensorInfo()
                                     : armnn::TensorInfo(tensor->GetShape(), armnn::DataType::Float32);
  const std::vector<double> values =
      ulna::unstable::stored_values(ulna::Tensor::borrow(ulna::arm::type_of(info), tensor->Map()));
  tensor->Unmap();
  check_argument(!values.empty(), "the tensor is empty");
  return {std::ranges::min(values), std::ranges::max(values)};
}

unsigned GetUnsignedAxis(unsigned rank, int axis) {
  return armnn::translated<armnn::InvalidArgumentException>(
      [&] { return ulna::resolve_axis(axis, static_cast<int>(rank)); });
}

unsigned GetNumElementsBetween(const TensorShape& shape, unsigned first, unsigned last) {
  unsigned count = 1;
  for (unsigned axis = first; axis < last; ++axis) count *= shape[axis];
  return count;
}

TensorShape ExpandDims(const TensorShape& shape, int axis) {
  Sizes sizes = sizes_of(shape);
  sizes.insert(sizes.begin() + GetUnsignedAxis(shape.GetNumDimensions() + 1, axis), 1);
  return shape_from(sizes);
}

TensorShape ExpandDimsToRank(const TensorShape& shape, unsigned rank) {
  return shape.GetNumDimensions() >= rank ? shape : ExpandDimsToRank(ExpandDims(shape, 0), rank);
}

TensorShape ReduceDims(const TensorShape& shape, unsigned rank) {
  Sizes sizes = sizes_of(shape);
  for (auto one = std::ranges::find(sizes, 1); sizes.size() > rank && one != sizes.end();
       one = std::ranges::find(sizes, 1))
    sizes.erase(one);
  return shape_from(sizes);
}

Sizes SqueezeDims(const TensorShape& shape) {
  Sizes sizes = sizes_of(shape);
  std::erase(sizes, 1);
  return sizes;
}

}  // namespace armnnUtils
