// The axes before the last two, over which matrices are stacked.
#pragma once

#include "backends/cpu/kernels/table.h"
#include "core/shape.h"

namespace ulna::cpu {

inline Shape batch_of(const Shape& shape) { return sub_shape(shape, 0, shape.rank() - 2); }

/// The offset of the `matrix`th matrix of a result, in an operand that broadcasts to it.
class BatchOffsets {
 public:
  BatchOffsets(const Shape& operand, const Shape& result)
      : batch_(batch_of(result)), strides_(broadcast_strides(operand, result)) {}

  Size operator()(Size matrix) const {
    Size offset = 0;
    for (int axis = batch_.rank() - 1; axis >= 0; matrix /= batch_[axis--])
      offset += matrix % batch_[axis] * strides_[axis];
    return offset * 4;
  }
  Size row_stride() const { return strides_[batch_.rank()] * 4; }

 private:
  Shape batch_;
  PerAxis strides_;
};

}  // namespace ulna::cpu
