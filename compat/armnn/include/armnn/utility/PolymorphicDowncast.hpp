#pragma once

#include <memory>

#include "armnn/Exceptions.hpp"
#include "armnn/utility/Assert.hpp"

namespace armnn {

template <typename Pointer, typename Base>
Pointer PolymorphicDowncast(Base* base) {
  ARMNN_ASSERT(dynamic_cast<Pointer>(base) == base);
  return static_cast<Pointer>(base);
}

template <typename Derived, typename Base>
std::shared_ptr<Derived> PolymorphicPointerDowncast(const std::shared_ptr<Base>& base) {
  return {base, PolymorphicDowncast<Derived*>(base.get())};
}

}  // namespace armnn
