#include "ops/requantize.h"

#include "core/portable_math.h"

namespace ulna::ops {

OutputRange::OutputRange(const TensorType& type, const Bounds& bounds)
    : zero_point(type.quantization.zero_point()) {
  const auto stored = [&](double real) {
    return static_cast<std::int32_t>(quantize(real, type.quantization.scale(), zero_point, type.dtype));
  };
  high = stored(bounds.high);
  low = std::min(stored(bounds.low), high);
}

float requantize_multiplier(double sum_scale, float result_scale) {
  // Past this any sum but 0 saturates anyway, and an infinite multiplier would turn 0 into NaN.
  constexpr double largest = 0x1p32;
  return static_cast<float>(std::clamp(sum_scale / result_scale, -largest, largest));
}

float mean_multiplier(const TensorType& x, const TensorType& result, std::int64_t count) {
  return requantize_multiplier(x.quantization.scale() / static_cast<double>(count),
                               result.quantization.scale());
}

AddMultipliers::AddMultipliers(const TensorType& a_type, const TensorType& b_type, const TensorType& result,
                               bool subtract) {
  const double result_scale = result.quantization.scale();
  const double a_ratio = a_type.quantization.scale() / result_scale;
  const double b_ratio = b_type.quantization.scale() / result_scale;
  // Two products of 8 and 21 bits, and a rounding term of at most 30, fit in 31 bits.
  const bool bytes = is_byte(a_type.dtype) && is_byte(b_type.dtype);
  const int multiplier_bits = bytes ? 21 : 30;
  const int exponent = std::ilogb(std::max(a_ratio, b_ratio)) + 1;
  require_supported(exponent <= multiplier_bits, "the result's scale, {}, is too far below the operands'",
                    result.quantization.scale());
  shift = std::min(multiplier_bits - exponent, bytes ? 30 : 60);
  a = static_cast<std::int32_t>(std::lrint(std::ldexp(a_ratio, shift)));
  b = static_cast<std::int32_t>(std::lrint(std::ldexp(subtract ? -b_ratio : b_ratio, shift)));
}

std::int32_t softmax_weight(std::int64_t distance, double scale) {
  return static_cast<std::int32_t>(
      std::lrint(0x1p23 * portable::exp(-static_cast<double>(distance) * scale)));
}

float softmax_multiplier(std::int64_t total_weight, float result_scale) {
  return requantize_multiplier(1 / static_cast<double>(total_weight), result_scale);
}

}  // namespace ulna::ops
