#pragma once

#include <limits>
#include <type_traits>

#include "armnn/utility/Assert.hpp"

namespace armnn {

template <typename To, typename From>
To numeric_cast(From value) {
  return static_cast<To>(value);
}

}  // namespace armnn
