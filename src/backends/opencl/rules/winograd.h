#pragma once

#include "backends/opencl/lowering.h"
#include "ops/conv.h"

namespace ulna::opencl {

/// The convolution by Winograd's F(2,3), as a transform, 16 products and another transform. Nothing if it
/// cannot be computed so, or if that is not expected to be quicker.
ir::Refs by_winograd(const ops::Conv& op, ir::Inputs in, const Device& device,
                     const compiler::CompileContext& context);

}  // namespace ulna::opencl
