#include "ops/fixed_point.h"

#include <cmath>

#include "core/error.h"

namespace ulna::ops::fixed_point {
namespace {

// Numbers here have 16 bits. Unless a name says otherwise, 15 of them are fraction bits.
constexpr std::int64_t almost_one = 32767;
constexpr std::int64_t one_q13 = 8192;

std::int64_t times(std::int64_t a, std::int64_t b) { return saturate((a * b + (1 << 14)) >> 15, 16); }

/// e^x for x in [-1/4, 0), by four terms of the Taylor series around -1/8.
std::int64_t exp_near_zero(std::int64_t x) {
  constexpr std::int64_t at_centre = 28918;
  constexpr std::int64_t third = 10923;
  const std::int64_t offset = x + 4096;
  const std::int64_t square = times(offset, offset);
  const std::int64_t cubic_terms = times(shift_down(times(square, square), 2) + times(square, offset), third);
  return saturate(at_centre + times(at_centre, offset + shift_down(cubic_terms + square, 1)), 16);
}

/// e^-x for a positive x. Each set bit of its whole quarters contributes a factor.
std::int64_t exp_of_negated(std::int64_t x, int integer_bits) {
  // e^-1/4, e^-1/2, e^-1 and so on. From e^-16 on they round to 0.
  constexpr std::int64_t factors[] = {25520, 19875, 12055, 4435, 600, 11};
  const std::int64_t quarter = std::int64_t{1} << (13 - integer_bits);
  std::int64_t quarters = (x - 1) / quarter;
  std::int64_t result = exp_near_zero((quarters * quarter - x) * (std::int64_t{1} << integer_bits));
  for (const std::int64_t factor : factors) {
    if (quarters % 2 != 0) result = times(result, factor);
    quarters /= 2;
  }
  return quarters == 0 ? result : 0;
}

/// 2 / (1 + x) with 13 fraction bits, by three Newton steps from the best straight line, 48/17 - 32/17 d.
std::int64_t two_over_one_plus(std::int64_t x) {
  const std::int64_t half_divisor = (x + almost_one + 1) / 2;
  std::int64_t estimate = 23130 + times(half_divisor, -15420);
  for (int step = 0; step < 3; ++step)
    estimate += 4 * times(estimate, one_q13 - times(half_divisor, estimate));
  return estimate;
}

}  // namespace

Multiplier::Multiplier(double real) {
  require_supported(real >= 0 && real < 0x1p30, "a ratio of scales of {}", real);
  fraction = std::llround(std::ldexp(std::frexp(real, &exponent), 31));
  if (fraction == std::int64_t{1} << 31) {
    fraction /= 2;
    ++exponent;
  }
  if (exponent < -31) *this = {};
}

std::int64_t sigmoid(std::int64_t x, int integer_bits) {
  if (x == 0) return 16384;
  const std::int64_t above_half =
      saturate(2 * two_over_one_plus(exp_of_negated(std::abs(x), integer_bits)), 16);
  return x > 0 ? above_half : almost_one - above_half;
}

std::int64_t tanh(std::int64_t x, int integer_bits) {
  if (x == 0) return 0;
  // tanh x = 2 / (1 + e^-2x) - 1, and one more integer bit doubles x.
  const std::int64_t size =
      saturate(4 * (two_over_one_plus(exp_of_negated(std::abs(x), integer_bits + 1)) - one_q13), 16);
  return x > 0 ? size : -size;
}

}  // namespace ulna::ops::fixed_point
