#include "core/text.h"

#include <fmt/args.h>
#include <fmt/format.h>

namespace ulna {

std::string float_text(float value) { return fmt::format("{}", value); }
std::string float_text(double value) { return fmt::format("{}", value); }

std::string substitute(std::string_view pattern, std::span<const std::string> arguments) {
  fmt::dynamic_format_arg_store<fmt::format_context> store;
  for (const std::string& argument : arguments) store.push_back(std::cref(argument));
  return fmt::vformat(pattern, store);
}

std::string_view list_item(std::string_view list, std::size_t index) {
  for (; index > 0; --index) list.remove_prefix(list.find(',') + 1);
  list.remove_prefix(list.find_first_not_of(' '));
  return list.substr(0, list.find_first_of(", "));
}

}  // namespace ulna
