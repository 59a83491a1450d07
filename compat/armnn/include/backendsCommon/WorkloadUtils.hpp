#pragma once

#include <numeric>

#include "armnn/backends/TensorHandle.hpp"
#include "armnn/utility/PolymorphicDowncast.hpp"

namespace armnn {

/// Calls `copy(to, from, bytes)` for each run of elements that is dense in both tensors, which have one
/// shape.
template <typename Copy>
void CopyTensorContentsGeneric(const ITensorHandle* source, ITensorHandle* target, Copy copy) {
  const TensorShape shape = source->GetShape();
  ConditionalThrow<InvalidArgumentException>(shape.GetNumElements() == target->GetShape().GetNumElements(),
                                             "the tensors of a copy differ in size");
  if (shape.GetNumElements() == 0) return;

  /// Where a tensor's elements lie. Some backends drop dimensions of 1, so each side has its own shape.
  struct Layout {
    std::size_t offset_of(std::size_t element) const {
      std::size_t offset = 0;
      for (unsigned axis = shape.GetNumDimensions(); axis-- > 0; element /= shape[axis])
        offset += element % shape[axis] * strides[axis];
      return offset;
    }
    std::size_t element_size() const { return strides[strides.GetNumDimensions() - 1]; }
    std::size_t dense_elements() const {
      std::size_t count = 1;
      for (unsigned axis = shape.GetNumDimensions(); axis > 0 && strides[axis - 1] == count * element_size();
           --axis)
        count *= shape[axis - 1];
      return count;
    }

    TensorShape shape;
    TensorShape strides;
  };
  const Layout from{shape, source->GetStrides()};
  const Layout to{target->GetShape(), target->GetStrides()};
  const std::size_t run = std::gcd(from.dense_elements(), to.dense_elements());
  const auto* first = static_cast<const std::byte*>(source->Map());
  auto* result = static_cast<std::byte*>(target->Map());
  ConditionalThrow<MemoryValidationException>(first != nullptr && result != nullptr,
                                              "a tensor has no memory");
  for (std::size_t element = 0, end = shape.GetNumElements(); element < end; element += run) {
    copy(result + to.offset_of(element), first + from.offset_of(element),
         run * std::min(from.element_size(), to.element_size()));
  }
  source->Unmap();
  target->Unmap();
}

}  // namespace armnn
