// Writes the straight-line code that computes elements of a value from those that are stored. All fusion
// comes down to this.
//
// The code is scalar, but for its loads and stores. An element is a float, a long for i64, and otherwise an
// int, from which any zero point has been taken.
#pragma once

#include "backends/opencl/lowering.h"
#include "ops/unary.h"

namespace ulna::opencl {

/// "float", "int" or "long".
std::string_view scalar_type(DType dtype);
/// How it lies in memory.
std::string_view memory_type(DType dtype);
inline std::int32_t zero_point_of(const TensorType& type) {
  return type.quantization ? type.quantization.zero_point() : 0;
}

/// Elements on the device that are not a value of the graph.
struct Table {
  Constant buffer;
  DType dtype;
};

/// A result's element at an index is its operand's at `offset + index . strides`.
struct Strided {
  std::vector<Size> sizes;
  std::vector<Size> strides;
  Size offset;
};

class Expression {
 public:
  Expression(Lowering& lowering, Kernel& kernel)
      : lowering(lowering), graph(lowering.graph), kernel(kernel) {}

  Lowering& lowering;
  const ir::Graph& graph;
  Kernel& kernel;

  /// Loads the elements if they are stored, and otherwise computes them.
  Lanes read(ir::ValueId value, const Run& run);
  Lanes read(const Table& table, const Run& run);
  Lanes read_strided(ir::ValueId value, const Strided& view, const Run& run);
  /// As an operand of an elementwise operator whose result has these sizes.
  Lanes read_broadcast(ir::ValueId value, const Sizes& result, const Run& run);
  /// Computes the elements, stored or not.
  Lanes compute(ir::ValueId value, const Run& run);
  /// The same one by one, for a rule that cannot keep them together.
  Lanes compute_apart(const ir::Node& node, const Run& run);
  /// Says what a value's elements are, in the one run in which they will be read.
  void assume(ir::ValueId value, Lanes lanes) { assumed_ = {value, std::move(lanes)}; }
  void store(ir::ValueId value, const Run& run, const Lanes& lanes);

  /// An element of the node's indices, which are its second operand, counted from the front. One that is out
  /// of range fails the run, and gives 0.
  std::string checked_index(const ir::Node& node, const std::string& position, Size extent);

  /// Names an expression, unless it has a name already.
  std::string let(std::string_view type, const std::string& expression);
  std::string let_index(const std::string& expression) { return let("uint", expression); }
  std::string number(Size size) { return kernel.number(size); }
  Lanes declare(std::string_view type, int width, std::string_view first_value);
  void assign(const Lanes& variables, const Lanes& values);
  void line(std::string_view statement) { body_ += text("  {};\n", statement); }
  /// Code that runs only after `header`, such as "if (x)".
  void block(std::string_view header, FunctionRef<void()> write);

  /// The real number that an element of this type stands for.
  std::string real(const std::string& element, const TensorType& type);
  std::string bounded(const std::string& real, const ops::Bounds& bounds);
  /// The element for a real number, or for a float count of quantization steps.
  std::string from_real(const std::string& real, const TensorType& type, const ops::Bounds& bounds = {});
  std::string from_steps(const std::string& steps, const TensorType& type, const ops::Bounds& bounds = {});

  const std::string& body() const { return body_; }

 private:
  Run stored_run(ir::ValueId value, const Run& run);
  Lanes load(const std::variant<Place, Constant>& memory, DType dtype, std::int32_t zero_point,
             const Run& run);

  std::string body_;
  std::map<std::string, std::string> names_;
  int count_ = 0;
  std::pair<ir::ValueId, Lanes> assumed_{ir::none, {}};
};

/// The expression for a function of a float.
std::string apply(const ops::Unary& op, const std::string& real);

/// The name of a vector type, and an expression of it.
std::string vector_type(std::string_view scalar, int width);
std::string vector_of(std::string_view scalar, const Lanes& lanes);
Lanes lanes_of(const std::string& vector, int width);

/// A statement that reports an overflow of `node` if one of `lanes` is finite, and too large for a half.
std::string check_halves(Kernel& kernel, const Lanes& lanes, const ir::Node& node);

}  // namespace ulna::opencl
