// A kernel's source and arguments, as they are put together. Nothing but numbers and the generator's own
// words goes into the source: never a name from the model.
#pragma once

#include <set>
#include <variant>

#include "backends/opencl/device.h"
#include "backends/opencl/size.h"

namespace ulna::opencl {

using Constant = std::shared_ptr<const Buffer>;

/// A buffer that is placed for each run: a value of the graph, or after those, a step's scratch.
struct Place {
  ir::ValueId slot;
};

/// The word in which kernels report a fault.
struct Status {};

/// What a kernel may report.
struct Fault {
  std::string message;
};

/// A Place is two of the kernel's parameters: a buffer and an offset.
using Argument = std::variant<Place, Constant, Status, Fault, std::int32_t, float>;

/// One call of a kernel, on a line of work-groups.
struct Launch {
  std::string name;
  std::string source;
  std::vector<Argument> arguments;
  std::int64_t group_size = 1;
  std::int64_t groups = 1;
  /// The nodes whose work it does.
  std::set<const ir::Node*> nodes;
};

class Kernel {
 public:
  /// Each gives an expression, and adds an argument if it needs one.
  std::string number(Size size);
  std::string real(float value, bool is_open);
  std::string pointer(const std::variant<Place, Constant>& memory, std::string_view element,
                      bool writable = false);
  /// A statement that makes the run fail with this message, or with another that is also due.
  std::string report(std::string message);

  void define(std::string_view name, std::string_view value) {
    preamble_ += text("#define {} {}\n", name, value);
  }
  void define_sizes(std::initializer_list<std::pair<std::string_view, Size>> sizes);
  void define_flags(std::initializer_list<std::pair<std::string_view, bool>> flags);
  /// Defines a function of the kernel's parameters and `own` ones, and a macro that supplies the former.
  void define_function(std::string_view result, std::string_view name, std::string_view own,
                       std::string_view body);
  void enable(std::string_view extension) {
    preamble_ += text("#pragma OPENCL EXTENSION {} : enable\n", extension);
  }
  void credit(const ir::Node& node) { launch_.nodes.insert(&node); }

  /// The last of `templates` holds the kernel.
  Launch finish(std::initializer_list<std::string_view> templates, std::int64_t group_size,
                std::int64_t groups) &&;

 private:
  std::string add_parameter(std::string_view type, Argument argument);

  Launch launch_;
  std::string preamble_;
  std::vector<std::string> declarations_;
  std::vector<std::string> names_;
  std::map<std::pair<std::uint64_t, std::int64_t>, std::string> numbers_;
  std::map<std::variant<ir::ValueId, const Buffer*>, std::string> buffers_;
  std::map<std::string, std::string> faults_;
  std::string status_;
};

/// An fp32 constant, exactly.
std::string literal(float value);

}  // namespace ulna::opencl
