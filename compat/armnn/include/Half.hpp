#pragma once

#include "armnn/UlnaNarrowFloat.hpp"

namespace armnn {

using Half = UlnaNarrowFloat<10>;

template <typename T>
struct IsArmnnHalf : std::is_same<std::remove_cv_t<T>, Half> {};
template <typename T>
struct IsFloatingPoint : std::disjunction<std::is_floating_point<T>, IsArmnnHalf<T>> {};

}  // namespace armnn
