#include "core/portable_math.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numbers>

namespace ulna::portable {
namespace {

// ln 2 in two parts, the first short enough that its product with any exponent is exact.
constexpr double ln2_high = 0x1.62e42feep-1;
constexpr double ln2_low = 0x1.a39ef35793c76p-33;

// Below this erf's series is the better form, and above it erfc's continued fraction.
constexpr double erf_crossover = 2.5;

/// Taylor's series, for |x| < 0.5.
double small_expm1(double x) {
  static constexpr auto coefficients = [] {
    std::array<double, 14> inverse_factorials{};
    double factorial = 1;
    for (int n = 1; n <= 14; ++n) inverse_factorials[14 - n] = 1 / (factorial *= n);
    return inverse_factorials;
  }();
  double sum = 0;
  for (const double coefficient : coefficients) sum = (sum + coefficient) * x;
  return sum;
}

/// log((1 + s) / (1 - s)), for |s| < 0.18.
double log_of_ratio(double s) {
  double sum = 0;
  for (int n = 21; n >= 1; n -= 2) sum = sum * s * s + 2.0 / n;
  return sum * s;
}

}  // namespace

double exp(double x) {
  if (std::isnan(x)) return x;
  x = std::clamp(x, -750.0, 750.0);
  const double n = std::nearbyint(x * std::numbers::log2e);
  return std::ldexp(1 + small_expm1(x - n * ln2_high - n * ln2_low), static_cast<int>(n));
}

double expm1(double x) { return std::abs(x) < 0.5 ? small_expm1(x) : exp(x) - 1; }

double log(double x) {
  if (x < 0) return std::numeric_limits<double>::quiet_NaN();
  if (x == 0) return -std::numeric_limits<double>::infinity();
  if (!std::isfinite(x)) return x;
  int exponent = 0;
  double fraction = std::frexp(x, &exponent);
  if (fraction < std::numbers::sqrt2 / 2) {
    fraction *= 2;
    --exponent;
  }
  return exponent * ln2_high + (log_of_ratio((fraction - 1) / (fraction + 1)) + exponent * ln2_low);
}

double log1p(double x) { return std::abs(x) < 0.25 ? log_of_ratio(x / (2 + x)) : log(1 + x); }

double tanh(double x) {
  const double e = expm1(-2 * std::abs(x));
  return std::copysign(-e / (2 + e), x);
}

double erf(double x) {
  if (std::abs(x) >= erf_crossover) return std::copysign(1 - erfc(std::abs(x)), x);
  double sum = x;
  double term = x;
  for (int n = 3; std::abs(term) > 1e-17 * std::abs(sum); n += 2) {
    term *= 2 * x * x / n;
    sum += term;
  }
  return 2 * std::numbers::inv_sqrtpi * exp(-x * x) * sum;
}

double erfc(double x) {
  if (x < erf_crossover) return 1 - erf(x);
  double fraction = x;
  for (int n = 40; n > 0; --n) fraction = x + 0.5 * n / fraction;
  return std::numbers::inv_sqrtpi * exp(-x * x) / fraction;
}

}  // namespace ulna::portable
