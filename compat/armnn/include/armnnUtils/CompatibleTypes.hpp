#pragma once

#include "armnn/Types.hpp"
#include "armnn/UlnaNarrowFloat.hpp"

namespace armnnUtils {

/// Whether elements of `type` are stored as `T`.
template <typename T>
bool CompatibleTypes(armnn::DataType type) {
  using armnn::DataType;
  switch (type) {
    case DataType::Float32: return std::is_same_v<T, float>;
    case DataType::Boolean:
    case DataType::QAsymmU8: return std::is_same_v<T, std::uint8_t>;
    case DataType::QAsymmS8:
    case DataType::QSymmS8: return std::is_same_v<T, std::int8_t>;
    case DataType::QSymmS16: return std::is_same_v<T, std::int16_t>;
    case DataType::Signed32: return std::is_same_v<T, std::int32_t>;
    case DataType::Signed64: return std::is_same_v<T, std::int64_t>;
    case DataType::Float16: return std::is_same_v<T, armnn::UlnaNarrowFloat<10>>;
    case DataType::BFloat16: return std::is_same_v<T, armnn::UlnaNarrowFloat<7>>;
  }
  return false;
}

}  // namespace armnnUtils
