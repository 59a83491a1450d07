#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

namespace armnn {

/// A float of 16 bits, `Fraction` of which are its fraction. Arithmetic on it is that of floats.
template <int Fraction>
class UlnaNarrowFloat {
 public:
  UlnaNarrowFloat() = default;
  /// Ties round to even.
  explicit UlnaNarrowFloat(float value) {
    int bits = infinity + (std::isnan(value) ? one / 2 : 0);
    if (std::isfinite(value)) {
      const int exponent = std::max(std::ilogb(value), 1 - bias);
      const auto steps = static_cast<int>(std::nearbyint(std::ldexp(std::abs(value), Fraction - exponent)));
      bits = std::min((exponent + bias - 1) * one + steps, infinity);
    }
    bits_ = static_cast<std::uint16_t>(bits | (std::signbit(value) ? sign : 0));
  }
  UlnaNarrowFloat& operator=(float value) { return *this = UlnaNarrowFloat(value); }

  operator float() const {
    const int bits = bits_ & ~sign;
    const int exponent = std::max(bits / one, 1);
    const float size = bits > infinity    ? std::numeric_limits<float>::quiet_NaN()
                       : bits == infinity ? std::numeric_limits<float>::infinity()
                                          : std::ldexp(static_cast<float>(bits - (exponent - 1) * one),
                                                       exponent - bias - Fraction);
    return (bits_ & sign) != 0 ? -size : size;
  }
  float ToFloat32() const { return *this; }
  std::uint16_t Val() const { return bits_; }

 private:
  static constexpr int sign = 0x8000;
  static constexpr int one = 1 << Fraction;
  static constexpr int infinity = sign - one;
  static constexpr int bias = infinity / one / 2;

  std::uint16_t bits_ = 0;
};

}  // namespace armnn
