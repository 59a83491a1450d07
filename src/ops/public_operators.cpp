#include "graph/internals.h"
#include "ops/assemble.h"
#include "ops/binary.h"
#include "ops/conv.h"
#include "ops/convert.h"
#include "ops/matmul.h"
#include "ops/pool.h"
#include "ops/reduce.h"
#include "ops/reshape.h"
#include "ops/unary.h"
#include "ops/view.h"
#include "ulna/operators.h"

namespace ulna {
namespace {

using ops::BinaryFunction;
using ops::UnaryFunction;

ir::Ref ref(const Value& value) { return Internals::ref(value); }

Value add_node(const ir::Op& op, const std::vector<Value>& operands) {
  require_argument(!operands.empty(), "{} needs an operand", op.name());
  ir::Refs inputs;
  for (const Value& operand : operands) inputs.push_back(ref(operand));
  return Internals::wrap(operands.front(), emit(op, inputs));
}

ops::Window window_of(const Window& window) {
  return {window.strides, window.dilations, window.pad_before, window.pad_after};
}

}  // namespace

Value operator+(const Value& a, const Value& b) { return add_node(ops::Binary{BinaryFunction::add}, {a, b}); }
Value operator-(const Value& a, const Value& b) {
  return add_node(ops::Binary{BinaryFunction::subtract}, {a, b});
}
Value operator*(const Value& a, const Value& b) {
  return add_node(ops::Binary{BinaryFunction::multiply}, {a, b});
}
Value operator/(const Value& a, const Value& b) {
  return add_node(ops::Binary{BinaryFunction::divide}, {a, b});
}
Value minimum(const Value& a, const Value& b) {
  return add_node(ops::Binary{BinaryFunction::minimum}, {a, b});
}
Value maximum(const Value& a, const Value& b) {
  return add_node(ops::Binary{BinaryFunction::maximum}, {a, b});
}

Value clamp(const Value& x, double low, double high) { return add_node(ops::Clamp{{low, high}}, {x}); }
Value relu(const Value& x) { return add_node(ops::Clamp{{.low = 0}}, {x}); }
Value sigmoid(const Value& x) { return add_node(ops::Unary{UnaryFunction::sigmoid}, {x}); }
Value tanh(const Value& x) { return add_node(ops::Unary{UnaryFunction::tanh}, {x}); }
Value gelu(const Value& x) { return add_node(ops::Unary{UnaryFunction::gelu}, {x}); }
Value softmax(const Value& x, int axis) { return add_node(ops::Softmax{axis}, {x}); }

Value matmul(const Value& a, const Value& b) { return Internals::wrap(a, ops::matmul(ref(a), ref(b))); }

Value conv(const Value& x, const Value& filter, const Value& bias, const Window& window, int groups) {
  return add_node(ops::Conv{.window = window_of(window), .groups = groups}, {x, filter, bias});
}

Value max_pool(const Value& x, const Ints& size, const Window& window) {
  return add_node(ops::Pool{ops::PoolFunction::max, size, window_of(window)}, {x});
}

Value average_pool(const Value& x, const Ints& size, const Window& window) {
  return add_node(ops::Pool{ops::PoolFunction::average, size, window_of(window)}, {x});
}

Value sum(const Value& x, const Ints& axes, bool keep_dims) {
  return Internals::wrap(x, ops::reduce(ops::ReduceFunction::sum, ref(x), axes, keep_dims));
}

Value mean(const Value& x, const Ints& axes, bool keep_dims) {
  return Internals::wrap(x, ops::reduce(ops::ReduceFunction::mean, ref(x), axes, keep_dims));
}

Value reshape(const Value& x, const Ints& dims) { return Internals::wrap(x, ops::reshape(ref(x), dims)); }
Value transpose(const Value& x, const Ints& permutation) {
  return add_node(ops::Transpose{permutation}, {x});
}

Value slice(const Value& x, int axis, std::int64_t start, std::int64_t end, std::int64_t step) {
  return Internals::wrap(x, ops::slice(ref(x), axis, start, end, step));
}

Value concat(const std::vector<Value>& pieces, int axis) { return add_node(ops::Concat{axis}, pieces); }

Value cast(const Value& x, DType dtype) { return add_node(ops::Cast{dtype}, {x}); }

Value quantize(const Value& x, DType dtype, const Quantization& quantization) {
  return add_node(ops::Recode{{dtype, quantization}}, {x});
}

Value dequantize(const Value& x) { return add_node(ops::Recode{{DType::f32}}, {x}); }

}  // namespace ulna
