// Quantizing to integer types, and only converting to the others.
#pragma once

#include <BFloat16.hpp>
#include <Half.hpp>
#include <initializer_list>
#include <iterator>
#include <vector>

#include "armnn/TypesUtils.hpp"
#include "armnn/utility/IgnoreUnused.hpp"
#include "armnn/utility/NumericCast.hpp"

namespace armnnUtils {

template <typename T, bool Quantizes = true>
struct SelectiveQuantizer {
  static T Quantize(float value, [[maybe_unused]] float scale, [[maybe_unused]] std::int32_t offset) {
    if constexpr (Quantizes) return armnn::Quantize<T>(value, scale, offset);
    return static_cast<T>(value);
  }
  static float Dequantize(T value, [[maybe_unused]] float scale, [[maybe_unused]] std::int32_t offset) {
    if constexpr (Quantizes) return armnn::Dequantize(value, scale, offset);
    return static_cast<float>(value);
  }
};

template <typename T>
T SelectiveQuantize(float value, float scale, std::int32_t offset) {
  return SelectiveQuantizer<T, armnn::IsQuantizedType<T>()>::Quantize(value, scale, offset);
}

template <typename T>
float SelectiveDequantize(T value, float scale, std::int32_t offset) {
  return SelectiveQuantizer<T, armnn::IsQuantizedType<T>()>::Dequantize(value, scale, offset);
}

template <typename T, typename Iterator, typename = typename std::iterator_traits<Iterator>::value_type>
std::vector<T> QuantizedVector(Iterator first, Iterator last, float scale, std::int32_t offset) {
  std::vector<T> stored;
  for (; first != last; ++first)
    stored.push_back(SelectiveQuantize<T>(static_cast<float>(*first), scale, offset));
  return stored;
}

template <typename T>
std::vector<T> QuantizedVector(const std::vector<float>& values, float scale = 1, std::int32_t offset = 0) {
  return QuantizedVector<T>(values.begin(), values.end(), scale, offset);
}

template <typename T>
std::vector<T> QuantizedVector(std::initializer_list<float> values, float scale = 1,
                               std::int32_t offset = 0) {
  return QuantizedVector<T>(values.begin(), values.end(), scale, offset);
}

}  // namespace armnnUtils
