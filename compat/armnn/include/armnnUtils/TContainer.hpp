#pragma once

#include <Half.hpp>
#include <vector>

#include "armnn/TypesUtils.hpp"

// Arm NN brings Mapbox's variant with it. A program that has that library gets the same type.
#if __has_include(<mapbox/variant.hpp>)
#include <mapbox/variant.hpp>
#else
#include <variant>

namespace mapbox::util {

using std::get;
using std::variant;

template <typename Visitor, typename Variant>
decltype(auto) apply_visitor(Visitor&& visitor, Variant&& held) {
  return std::visit(std::forward<Visitor>(visitor), std::forward<Variant>(held));
}

}  // namespace mapbox::util
#endif

namespace armnnUtils {

using TContainer = mapbox::util::variant<std::vector<float>, std::vector<int>, std::vector<std::uint8_t>,
                                         std::vector<std::int8_t>, std::vector<armnn::Half>>;

}  // namespace armnnUtils
