#include "core/half.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace ulna {
namespace {

std::uint16_t narrow(double value, int fraction_bits) {
  const int least_exponent = 2 - (1 << (14 - fraction_bits));
  const int infinity = 0x7fff >> fraction_bits << fraction_bits;
  const int sign = std::signbit(value) ? 0x8000 : 0;
  if (std::isnan(value)) return sign | infinity | 1 << (fraction_bits - 1);
  if (std::isinf(value)) return sign | infinity;
  const auto bits = std::bit_cast<std::uint64_t>(std::abs(value));
  const int own_exponent = static_cast<int>(bits >> 52) - 1023;
  const int exponent = std::max(own_exponent, least_exponent);
  const int dropped = std::min(52 - fraction_bits + exponent - own_exponent, 63);
  const std::uint64_t digits = (bits | std::uint64_t{1} << 52) << 11 >> 11;
  const std::uint64_t rounding = (std::uint64_t{1} << (dropped - 1)) - 1 + (digits >> dropped & 1);
  const auto significand = static_cast<int>((digits + rounding) >> dropped);
  // The significand's leading bit, and any carry from rounding, add to the exponent field.
  return sign | std::min(((exponent - least_exponent) << fraction_bits) + significand, infinity);
}

}  // namespace

float from_f16(std::uint16_t bits) {
  const std::uint32_t sign = static_cast<std::uint32_t>(bits & 0x8000) << 16;
  const std::uint32_t shifted = static_cast<std::uint32_t>(bits & 0x7fff) << 13;
  if ((bits & 0x7c00) == 0x7c00) return std::bit_cast<float>(sign | 0x7f800000 | shifted);
  // The multiplication corrects the exponent's bias, and normalises subnormals.
  return std::bit_cast<float>(sign | shifted) * 0x1p112F;
}

float from_bf16(std::uint16_t bits) { return std::bit_cast<float>(static_cast<std::uint32_t>(bits) << 16); }
std::uint16_t to_f16(double value) { return narrow(value, 10); }
std::uint16_t to_bf16(double value) { return narrow(value, 7); }

}  // namespace ulna
