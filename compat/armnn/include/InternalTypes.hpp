#pragma once

#include "armnn/Types.hpp"

namespace armnn {

using Coordinates = std::array<unsigned, MaxNumOfTensorDimensions>;
using Dimensions = std::array<unsigned, MaxNumOfTensorDimensions>;

}  // namespace armnn
