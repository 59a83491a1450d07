#pragma once

#include "armnn/UlnaNarrowFloat.hpp"

namespace armnn {

using BFloat16 = UlnaNarrowFloat<7>;

}  // namespace armnn
