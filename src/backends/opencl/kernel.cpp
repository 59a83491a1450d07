#include "backends/opencl/kernel.h"

#include <bit>

#include <cmath>
#include "backends/opencl/programs.h"

namespace ulna::opencl {

std::string literal(float value) {
  // A decimal may be read with another rounding, and has no spelling for infinity or NaN.
  return value == std::trunc(value) && std::abs(value) < 0x1p24F && !(value == 0 && std::signbit(value))
             ? text("({}.0f)", static_cast<int>(value))
             : text("as_float({}u)", std::bit_cast<std::uint32_t>(value));
}

std::string Kernel::add_parameter(std::string_view type, Argument argument) {
  names_.push_back(text("p{}", names_.size()));
  declarations_.push_back(text("{} {}", type, names_.back()));
  launch_.arguments.push_back(std::move(argument));
  return names_.back();
}

std::string Kernel::number(Size size) {
  require_supported(std::in_range<std::int32_t>(size.value), "{} is too large for a kernel's 32-bit indices",
                    size.value);
  if (!size.is_open()) return size.value < 0 ? text("({})", size.value) : text_of(size.value);
  std::string& name = numbers_[{size.symbol, size.value}];
  if (name.empty()) name = add_parameter("int", static_cast<std::int32_t>(size.value));
  return name;
}

std::string Kernel::real(float value, bool is_open) {
  return is_open ? add_parameter("float", value) : literal(value);
}

std::string Kernel::pointer(const std::variant<Place, Constant>& memory, std::string_view element,
                            bool writable) {
  const auto* place = std::get_if<Place>(&memory);
  std::string& address =
      place != nullptr ? buffers_[place->slot] : buffers_[std::get<Constant>(memory).get()];
  const std::string_view qualifiers = writable ? "global" : "global const";
  if (address.empty()) {
    const std::string type = text("{} uchar* restrict", qualifiers);
    address =
        place != nullptr ? add_parameter(type, *place) : add_parameter(type, std::get<Constant>(memory));
    if (place != nullptr) {
      names_.push_back(address + "_offset");
      declarations_.push_back("ulong " + names_.back());
      address += " + " + names_.back();
    }
  }
  return text("(({} {}*)({}))", qualifiers, element, address);
}

std::string Kernel::report(std::string message) {
  if (status_.empty()) status_ = add_parameter("global int*", Status{});
  std::string& fault = faults_[message];
  if (fault.empty()) fault = add_parameter("int", Fault{std::move(message)});
  return text("*{} = {}", status_, fault);
}

void Kernel::define_sizes(std::initializer_list<std::pair<std::string_view, Size>> sizes) {
  for (const auto& [name, size] : sizes) define(name, number(size));
}

void Kernel::define_flags(std::initializer_list<std::pair<std::string_view, bool>> flags) {
  for (const auto& [name, flag] : flags) define(name, flag ? "1" : "0");
}

void Kernel::define_function(std::string_view result, std::string_view name, std::string_view own,
                             std::string_view body) {
  preamble_ += text("INLINE {} {}_body(PARAMETERS, {}) {{\n{}}}\n", result, name, own, body);
  // OpenCL C 1.2 has no variadic macros.
  const std::string arguments = std::string("a, b, c").substr(0, 3 * std::ranges::count(own, ',') + 1);
  define(text("{}({})", name, arguments), text("{}_body(ARGUMENTS, {})", name, arguments));
}

Launch Kernel::finish(std::initializer_list<std::string_view> templates, std::int64_t group_size,
                      std::int64_t groups) && {
  launch_.source = text("#define PARAMETERS {}\n#define ARGUMENTS {}\n#define GROUP_SIZE {}\n{}",
                        join(declarations_), join(names_), group_size, preamble_);
  for (const std::string_view name : templates) launch_.source += template_text(name);
  launch_.name = *std::rbegin(templates);
  launch_.group_size = group_size;
  launch_.groups = groups;
  return std::move(launch_);
}

}  // namespace ulna::opencl
