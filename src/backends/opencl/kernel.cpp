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

std::string Kernel::buffer(const Argument& argument, bool writable) {
  decltype(buffers_)::key_type key{{}, writable};
  if (const auto* port = std::get_if<PortBuffer>(&argument)) key.first = port->slot;
  if (const auto* constant = std::get_if<Constant>(&argument)) key.first = (*constant)->get();
  std::string& name = buffers_[key];
  if (name.empty())
    name = add_parameter(writable ? "global uchar* restrict" : "global const uchar* restrict", argument);
  return name;
}

std::string Kernel::pointer(const std::variant<Place, Constant>& memory, std::string_view element,
                            bool writable) {
  const auto* place = std::get_if<Place>(&memory);
  const auto* constant = std::get_if<Constant>(&memory);
  const std::string base = buffer(place == nullptr               ? Argument(*constant)
                                  : ports_.contains(place->slot) ? Argument(PortBuffer{place->slot})
                                                                 : Arena{},
                                  writable);
  std::string& offset = place != nullptr ? offsets_[place->slot] : offsets_[constant->get()];
  if (offset.empty())
    offset = place != nullptr
                 ? add_parameter("ulong", *place)
                 : add_parameter("uint", ConstantStart{static_cast<std::uint32_t>((*constant)->start())});
  return text("(({} {}*)({} + {}))", writable ? "global" : "global const", element, base, offset);
}

std::string Kernel::report(Fault fault) {
  if (status_.empty()) {
    const std::string arena = buffer(Arena{}, true);
    status_ = text("((global int*)({} + {}))", arena, add_parameter("ulong", Status{}));
  }
  std::string& code = faults_[fault.message];
  if (code.empty()) code = add_parameter("int", fault);
  return text("{}[{}] = {}", status_, fault.is_overflow ? 1 : 0, code);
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

Launch Kernel::finish(const std::vector<std::string_view>& templates, std::int64_t group_size,
                      std::int64_t groups) && {
  launch_.source = text("#define PARAMETERS {}\n#define ARGUMENTS {}\n#define GROUP_SIZE {}\n{}",
                        join(declarations_), join(names_), group_size, preamble_);
  for (const std::string_view name : templates) launch_.source += template_text(name);
  launch_.name = templates.back();
  launch_.group_size = group_size;
  launch_.groups = groups;
  return std::move(launch_);
}

}  // namespace ulna::opencl
