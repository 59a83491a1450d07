// An operator's attributes as plain data, derived from its one list of fields.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <variant>
#include <vector>

#include "core/shape.h"
#include "core/text.h"

/// Lists a struct's fields, once. Printing, equality and hashing follow from it.
#define ULNA_FIELDS(...)                                        \
  static constexpr std::string_view field_names = #__VA_ARGS__; \
  auto fields() const { return std::tie(__VA_ARGS__); }

namespace ulna::ir {

class Graph;
using Subgraph = std::shared_ptr<const Graph>;

struct Attribute {
  std::string name;
  std::variant<std::int64_t, double, std::string, Ints, std::vector<double>, Quantization, Subgraph> value;

  bool operator==(const Attribute&) const = default;
};

std::string to_string(const Attribute& attribute);

/// Adds `field` under `name`. A struct with fields of its own becomes "name.field", and an empty optional
/// nothing.
template <typename T>
void flatten(const T& field, const std::string& name, std::vector<Attribute>& attributes) {
  if constexpr (requires { field.fields(); }) {
    const std::string prefix = name.empty() ? name : name + '.';
    std::size_t index = 0;
    std::apply(
        [&](const auto&... inner) {
          (flatten(inner, prefix + std::string(list_item(T::field_names, index++)), attributes), ...);
        },
        field.fields());
  } else if constexpr (requires { field.has_value(); }) {
    if (field) flatten(*field, name, attributes);
  } else if constexpr (std::is_enum_v<T>) {
    attributes.push_back({name, text_of(field)});
  } else if constexpr (std::is_integral_v<T>) {
    attributes.push_back({name, static_cast<std::int64_t>(field)});
  } else if constexpr (std::is_floating_point_v<T>) {
    attributes.push_back({name, static_cast<double>(field)});
  } else {
    attributes.push_back({name, field});
  }
}

}  // namespace ulna::ir
