// Depthwise convolution, as a kernel and as part of the kernel that reads its result.
#pragma once

#include "backends/opencl/rules/sums.h"

namespace ulna::opencl {

Step depthwise_step(Lowering& lowering, const ir::Node& node, const Geometry& geometry,
                    const WeightView& weights, const ops::Bounds& bounds);

Lanes compute_depthwise(Expression& code, const ir::Node& node, const Run& run, const Geometry& geometry,
                        const WeightView& weights, const ops::Bounds& bounds);

}  // namespace ulna::opencl
