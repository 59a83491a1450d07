#pragma once

#include "backends/opencl/accessors.h"

namespace ulna::opencl {

/// Defines read_weights(distance below the greatest), and what softmax_multiplier.cl needs.
void define_quantized_softmax(KernelWriter& kernel, Lowering& lowering, const ops::Encoding& x, float beta,
                              const ops::Encoding& result);

}  // namespace ulna::opencl
