// Helpers for a backend's support queries.
#pragma once

#include "armnn/Descriptors.hpp"
#include "armnn/Optional.hpp"
#include "armnn/utility/IgnoreUnused.hpp"

namespace armnn {

template <typename T, typename Value>
void SetValueChecked(Optional<T&> target, Value&& value) {
  if (target) target.value() = std::forward<Value>(value);
}

template <typename... Arguments>
bool TrueFunc(Optional<std::string&>, Arguments&&...) {
  return true;
}

template <typename... Arguments>
bool FalseFunc(Optional<std::string&>, Arguments&&...) {
  return false;
}

/// Calls the function for `type`.
template <typename Half, typename Float, typename Byte, typename Integer, typename Boolean,
          typename... Arguments>
bool IsSupportedForDataTypeGeneric(Optional<std::string&> reason, DataType type, Half half, Float single,
                                   Byte byte, Integer integer, Boolean boolean, Arguments&&... arguments) {
  switch (type) {
    case DataType::Float16: return half(reason, std::forward<Arguments>(arguments)...);
    case DataType::Float32: return single(reason, std::forward<Arguments>(arguments)...);
    case DataType::QAsymmU8: return byte(reason, std::forward<Arguments>(arguments)...);
    case DataType::Signed32: return integer(reason, std::forward<Arguments>(arguments)...);
    case DataType::Boolean: return boolean(reason, std::forward<Arguments>(arguments)...);
    default: return false;
  }
}

}  // namespace armnn
