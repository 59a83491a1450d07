#pragma once

#include "backends/cpu/layers/layer.h"

namespace ulna::cpu {

/// Lowers a convolution by Winograd's algorithm, if it is 3x3 with stride 1 and that is expected to
/// be quicker. Says whether it did.
bool try_lower_winograd(Lowering& lowering, const Fusion& fusion, const Geometry& geometry,
                        const Product& product, const WeightMatrix& matrix);

}  // namespace ulna::cpu
