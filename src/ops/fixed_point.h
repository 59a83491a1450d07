// The fixed-point arithmetic of the integer LSTM. A recurrence feeds each rounding error back in, so to agree
// with the engines that such models were made for, every step has to round exactly as theirs do.
#pragma once

#include <algorithm>
#include <cstdint>

namespace ulna::ops::fixed_point {

inline std::int64_t saturate(std::int64_t value, int bits) {
  const std::int64_t limit = std::int64_t{1} << (bits - 1);
  return std::clamp(value, -limit, limit - 1);
}

/// value / 2^shift, with halves rounded away from zero.
inline std::int64_t shift_down(std::int64_t value, int shift) {
  const std::int64_t half = std::int64_t{1} << shift >> 1;
  return (value + half - (value < 0 && shift > 0 ? 1 : 0)) >> shift;
}

/// A positive real number, as a fraction of 31 bits and a power of two.
struct Multiplier {
  std::int64_t fraction = 0;
  int exponent = 0;

  Multiplier() = default;
  explicit Multiplier(double real);

  /// Rounds twice: after the fraction, with halves going up, and after the power of two.
  std::int64_t operator()(std::int64_t value) const {
    const std::int64_t raised =
        saturate(saturate(value, 32) * (std::int64_t{1} << std::max(exponent, 0)), 32);
    return shift_down((raised * fraction + (1 << 30)) >> 31, std::max(-exponent, 0));
  }
};

/// Each takes 16 bits, of which `integer_bits` (0 to 6) lie before the point, and gives 15 fraction bits.
std::int64_t sigmoid(std::int64_t x, int integer_bits);
std::int64_t tanh(std::int64_t x, int integer_bits);

}  // namespace ulna::ops::fixed_point
