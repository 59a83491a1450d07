// Message formatting, kept light so that no header has to include fmt.
#pragma once

#include <array>
#include <ranges>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

namespace ulna {

std::string float_text(float value);
std::string float_text(double value);
std::string substitute(std::string_view pattern, std::span<const std::string> arguments);

template <typename T>
std::string text_of(const T& value);

/// The items' texts with `separator` between them.
template <std::ranges::range Range>
std::string join(const Range& items, std::string_view separator = ", ") {
  std::string joined;
  std::string_view before;
  for (const auto& item : items) joined.append(std::exchange(before, separator)).append(text_of(item));
  return joined;
}

/// Strings, numbers, anything with a `to_string`, and lists of those.
template <typename T>
std::string text_of(const T& value) {
  if constexpr (std::is_convertible_v<T, std::string_view>) {
    return std::string(std::string_view(value));
  } else if constexpr (std::is_floating_point_v<T>) {
    return float_text(value);
  } else if constexpr (std::is_integral_v<T>) {
    return std::to_string(value);
  } else if constexpr (requires { to_string(value); }) {
    return std::string(to_string(value));
  } else {
    return std::string("[").append(join(value, ",")).append("]");
  }
}

/// `pattern` with each "{}" replaced by the next argument.
template <typename... Args>
std::string text(std::string_view pattern, const Args&... arguments) {
  return substitute(pattern, std::array<std::string, sizeof...(Args)>{text_of(arguments)...});
}

/// The item at `index` of a comma-separated list, without the spaces around it.
std::string_view list_item(std::string_view list, std::size_t index);

}  // namespace ulna

/// Defines an enum and its `to_string` from one list of names.
#define ULNA_ENUM(Name, ...)                                                 \
  enum class Name { __VA_ARGS__ };                                           \
  inline std::string_view to_string(Name value) {                            \
    return ::ulna::list_item(#__VA_ARGS__, static_cast<std::size_t>(value)); \
  }
