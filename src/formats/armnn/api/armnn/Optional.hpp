// Arm NN's optional, which may also hold a reference.
#pragma once

#include <cstring>
#include <functional>
#include <optional>
#include <type_traits>

#include "Exceptions.hpp"

namespace armnn {
inline namespace on_ulna {

struct EmptyOptional {};
struct ConstructInPlace {};
#define CONSTRUCT_IN_PLACE ::armnn::ConstructInPlace()

template <typename T>
class Optional {
  static constexpr bool refers = std::is_reference_v<T>;
  using Plain = std::remove_reference_t<T>;

 public:
  Optional() = default;
  Optional(EmptyOptional) {}
  Optional(std::conditional_t<refers, T, const Plain&> value) : held_(value) {}
  template <typename... Args>
  explicit Optional(ConstructInPlace, Args&&... arguments)
      : held_(std::in_place, std::forward<Args>(arguments)...) {}

  bool has_value() const noexcept { return held_.has_value(); }
  explicit operator bool() const noexcept { return has_value(); }
  void reset() { held_.reset(); }

  std::conditional_t<refers, T, const Plain&> value() const { return const_cast<Optional&>(*this).value(); }
  Plain& value() {
    if (!held_) throw BadOptionalAccessException("the Optional is empty");
    return *held_;
  }

  bool operator==(const Optional& other) const {
    return has_value() == other.has_value() && (!has_value() || value() == other.value());
  }

 private:
  std::optional<std::conditional_t<refers, std::reference_wrapper<Plain>, Plain>> held_;
};

template <typename T, typename... Args>
Optional<T> MakeOptional(Args&&... arguments) {
  return Optional<T>(ConstructInPlace(), std::forward<Args>(arguments)...);
}

}  // namespace on_ulna
}  // namespace armnn
