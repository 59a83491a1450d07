#pragma once

#include <cmath>

namespace armnnUtils {

/// The percentage is of `a`.
inline bool within_percentage_tolerance(float a, float b, float percentage = 1) {
  return std::abs(a - b) <= std::abs(a * (percentage / 100));
}

}  // namespace armnnUtils
