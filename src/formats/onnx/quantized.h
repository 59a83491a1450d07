// What fused operators with quantized weights share with the plain quantized ones.
#pragma once

#include "formats/onnx/node.h"

namespace ulna::onnx {

/// Plain integers, and the inputs that say what they stand for. The zero point is optional.
struct Stored {
  Ref values;
  Ref scale;
  Ref zero_point;
};

/// The real numbers, for one scale or one for each index along `axis`.
Ref real_values(const Stored& stored, std::int64_t axis);
/// The same, with a scale for each block along `axis`.
Ref real_blocks(const Stored& stored, std::int64_t axis, std::int64_t block_size);

/// The matrix product, in floats. Where a was quantized on the fly, it starts from the floats that a came
/// from.
Ref product_of_quantized(const Stored& a, const Stored& b);

}  // namespace ulna::onnx
