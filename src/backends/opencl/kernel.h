// A kernel's source and arguments, as they are put together. Nothing but numbers and the generator's own
// words goes into the source: never a name from the model.
#pragma once

#include <set>
#include <variant>

#include "backends/opencl/buffer.h"
#include "backends/opencl/size.h"

namespace ulna::opencl {

using Constant = std::shared_ptr<const Buffer>;

/// A buffer that is placed for each run: a value of the graph, or after those, a step's scratch.
struct Place {
  ir::ValueId slot;
};

/// The buffer of a Place that is an input or an output of the graph, which may be the caller's own.
struct PortBuffer {
  ir::ValueId slot;
};

/// The buffer that holds every other Place, and the Status.
struct Arena {};

/// Where a Constant starts in its buffer.
struct ConstantStart {
  std::uint32_t offset;
};

/// The two words in which kernels report a fault and an overflow.
struct Status {};

/// What a kernel may report.
struct Fault {
  std::string message;
  /// The message is then the label of a node whose value does not fit into a half.
  bool is_overflow = false;
};

/// A Place and the Status are passed as offsets. Operands share their buffers where they can, since on an
/// H100 each buffer adds 0.3 µs to a launch of 4.
using Argument =
    std::variant<Place, PortBuffer, Arena, Constant, ConstantStart, Status, Fault, std::int32_t, float>;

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
  /// `ports` are the slots of the graph's inputs and outputs.
  explicit Kernel(const std::set<ir::ValueId>& ports) : ports_(ports) {}

  /// Each gives an expression, and adds an argument if it needs one.
  std::string number(Size size);
  std::string real(float value, bool is_open);
  std::string pointer(const std::variant<Place, Constant>& memory, std::string_view element,
                      bool writable = false);
  /// A statement that makes the run fail with this message, or with another that is also due.
  std::string report(std::string message) { return report(Fault{std::move(message)}); }
  /// A statement that has the run repeated, with this node in fp32.
  std::string report_overflow(const ir::Node& node) { return report(Fault{node.label(), true}); }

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
  Launch finish(const std::vector<std::string_view>& templates, std::int64_t group_size,
                std::int64_t groups) &&;

 private:
  std::string report(Fault fault);
  std::string add_parameter(std::string_view type, Argument argument);

  std::string buffer(const Argument& argument, bool writable);

  const std::set<ir::ValueId>& ports_;
  Launch launch_;
  std::string preamble_;
  std::vector<std::string> declarations_;
  std::vector<std::string> names_;
  std::map<std::pair<std::uint64_t, std::int64_t>, std::string> numbers_;
  /// A kernel may read one part of a buffer and write another, so being writable is part of the key.
  std::map<std::pair<std::variant<std::monostate, ir::ValueId, cl_mem>, bool>, std::string> buffers_;
  std::map<std::variant<ir::ValueId, const Buffer*>, std::string> offsets_;
  std::map<std::string, std::string> faults_;
  std::string status_;
};

/// An fp32 constant, exactly.
std::string literal(float value);

}  // namespace ulna::opencl
