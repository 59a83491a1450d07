// The formulas of the elementwise operators.
#include <numeric>
#include "backends/opencl/expression.h"
#include "core/memory.h"
#include "ops/binary.h"
#include "ops/convert.h"
#include "ops/look_up.h"
#include "ops/requantize.h"
#include "ops/unary.h"

namespace ulna::opencl {
namespace {

using ops::BinaryFunction;
using ops::UnaryFunction;

/// `pattern` with $a and $b replaced.
std::string fill(std::string_view pattern, std::string_view a, std::string_view b = "") {
  std::string result;
  for (std::size_t i = 0; i < pattern.size(); ++i) {
    if (pattern[i] == '$') {
      result += pattern[++i] == 'a' ? a : b;
    } else {
      result += pattern[i];
    }
  }
  return result;
}

/// `formula(operands)` for each lane of the broadcast operands.
Lanes each_lane(Expression& code, const ir::Node& node, const Run& run, std::size_t count,
                FunctionRef<std::string(const Lanes&)> formula) {
  std::vector<Lanes> operands;
  for (const ir::ValueId input : std::span(node.inputs).first(count))
    operands.push_back(code.read_broadcast(input, code.lowering.sizes(node.outputs[0]), run));
  Lanes results;
  for (int lane = 0; lane < run.width; ++lane) {
    Lanes elements;
    for (const Lanes& operand : operands) elements.push_back(operand[lane]);
    results.push_back(formula(elements));
  }
  return results;
}

/// An integer, wrapped to its type. Callers compute in unsigned types, whose overflow is defined.
std::string wrapped(Expression& code, const std::string& value, DType dtype) {
  return code.let(scalar_type(dtype), dtype == DType::boolean ? text("({}) != 0", value)
                                                              : text("({})({})", memory_type(dtype), value));
}

std::string as_unsigned(const std::string& element, DType dtype) {
  return text("(u{}){}", scalar_type(dtype), element);
}

std::string stored_value(Expression& code, const std::string& element, const TensorType& type) {
  return type.quantization ? code.let("int", text("{} + {}", element, code.number(zero_point_of(type))))
                           : element;
}

std::string centred(Expression& code, const std::string& stored, const TensorType& type) {
  return type.quantization ? code.let("int", text("{} - {}", stored, code.number(zero_point_of(type))))
                           : stored;
}

/// Looks the result up in a table of what the reference gives for every combination of quantized operands.
Lanes tabulated(Expression& code, const ir::Node& node, const Run& run) {
  const TensorType& result = code.graph.type(node.outputs[0]);
  ir::Types operands;
  Shape shape;
  for (const ir::ValueId input : node.inputs) {
    operands.push_back(ops::Encoding::of(code.graph.type(input)).with_shape({}));
    shape.push_back(std::int64_t{1} << bits_of(operands.back().dtype));
  }
  const TensorType type = ops::Encoding::of(result).with_shape(shape);
  const auto tabulate = [&] {
    std::vector<Tensor> axes;
    for (int axis = 0; axis < shape.rank(); ++axis) {
      Ints values(shape[axis]);
      std::iota(values.begin(), values.end(), static_cast<std::int64_t>(lowest_of(operands[axis].dtype)));
      const Shape along = axis + 1 < shape.rank() ? Shape{shape[axis], 1} : Shape{shape[axis]};
      axes.push_back(make_tensor(ops::Encoding::of(operands[axis]).with_shape(along), values));
    }
    const Tensor results = uninitialised_tensor(type);
    node.op.reference(axes, {&results, 1});
    return results;
  };
  const Table table{code.lowering.shared({}, text("{} of {}", node.op, operands), type, tabulate),
                    result.dtype};
  return each_lane(code, node, run, operands.size(), [&](const Lanes& x) {
    std::string index = "0";
    for (std::size_t i = 0; i < x.size(); ++i) {
      const auto first = static_cast<std::int64_t>(lowest_of(operands[i].dtype)) - zero_point_of(operands[i]);
      index =
          text("({}) * {} + {} - {}", index, shape[static_cast<std::int64_t>(i)], x[i], code.number(first));
    }
    return centred(code, code.read(table, {code.let_index(index)}).front(), result);
  });
}

/// Of $a. Others are OpenCL's or the prelude's functions of the same name.
std::string real_formula(const ops::Unary& op) {
  using enum UnaryFunction;
  switch (op.function) {
    case abs: return "fabs($a)";
    case negate: return "-$a";
    case sign: return "$a == 0 || $a != $a ? $a : copysign(1.0f, $a)";
    case square: return "$a * $a";
    case round: return "rint($a)";
    case reciprocal: return "1.0f / $a";
    case sigmoid: return "logistic($a)";
    case silu: return "$a * logistic($a)";
    case softsign: return "$a / (1.0f + fabs($a))";
    case mish: return "$a * tanh(softplus($a))";
    case gelu_tanh: return "$a * logistic(1.5957691216f * ($a + 0.044715f * $a * $a * $a))";
    case hard_sigmoid: return text("unit_range({} * $a + {})", literal(op.alpha), literal(op.beta));
    case hard_swish: return "$a * unit_range($a * (1.0f / 6) + 0.5f)";
    case leaky_relu: return text("$a < 0 ? {} * $a : $a", literal(op.alpha));
    case elu: return text("$a < 0 ? {} * expm1($a) : $a", literal(op.alpha));
    default: return text("{}($a)", op.function);
  }
}

/// Of $a, and the same bits as $b, which is unsigned.
std::string_view integer_formula(UnaryFunction function, DType dtype) {
  using enum UnaryFunction;
  switch (function) {
    case abs: return "$a < 0 ? -$b : $b";
    case negate: return "-$b";
    case sign: return "($a > 0) - ($a < 0)";
    case square: return "$b * $b";
    case invert: return dtype == DType::boolean ? "!$a" : "~$b";
    default: return "$a";
  }
}

Lanes unary(Expression& code, const ir::Node& node, const Run& run) {
  const auto& op = *node.op.as<ops::Unary>();
  const TensorType& type = code.graph.type(node.outputs[0]);
  if (type.quantization) return tabulated(code, node, run);
  return each_lane(code, node, run, 1, [&](const Lanes& x) {
    if (is_float(type.dtype)) return code.from_real(apply(op, x[0]), type);
    return wrapped(code, fill(integer_formula(op.function, type.dtype), x[0], as_unsigned(x[0], type.dtype)),
                   type.dtype);
  });
}

int unary_cost(const ir::Graph& graph, const ir::Node& node) {
  using enum UnaryFunction;
  const UnaryFunction function = node.op.as<ops::Unary>()->function;
  const bool is_simple = function <= round || function == hard_sigmoid || function == hard_swish ||
                         function == leaky_relu || function == invert;
  return graph.type(node.inputs[0]).quantization ? 4 : is_simple ? 1 : 12;
}

Lanes clamp(Expression& code, const ir::Node& node, const Run& run) {
  const ops::Bounds& bounds = node.op.as<ops::Clamp>()->bounds;
  const TensorType& type = code.graph.type(node.outputs[0]);
  return each_lane(code, node, run, 1, [&](const Lanes& x) {
    if (is_float(type.dtype) || type.quantization)
      return code.from_real(code.real(x[0], code.graph.type(node.inputs[0])), type, bounds);
    const auto limits =
        read<std::uint64_t>(make_tensor({type.dtype, {2}}, std::vector{bounds.low, bounds.high}));
    return wrapped(code, text("min(max((long){}, (long){}UL), (long){}UL)", x[0], limits[0], limits[1]),
                   type.dtype);
  });
}

std::string_view real_formula(BinaryFunction function) {
  using enum BinaryFunction;
  switch (function) {
    case add: return "$a + $b";
    case subtract: return "$a - $b";
    case multiply: return "$a * $b";
    case divide: return "$a / $b";
    case remainder: return "fmod($a, $b)";
    case floor_modulo:
      return "fmod($a, $b) + (fmod($a, $b) != 0 && (fmod($a, $b) < 0) != ($b < 0) ? $b : -0.0f)";
    case power: return "pow($a, $b)";
    case minimum: return "LESSER($a, $b)";
    case maximum: return "GREATER($a, $b)";
    case squared_difference: return "($a - $b) * ($a - $b)";
    case prelu: return "$a < 0 ? $a * $b : $a";
    case atan2: return "atan2($a, $b)";
    // The floor of a quotient that is a little off could be off by one.
    case floor_divide: return "floor(divide_exactly($a, $b))";
    default: return "";
  }
}

/// Of unsigned operands.
std::string_view wrapping_formula(BinaryFunction function) {
  using enum BinaryFunction;
  switch (function) {
    case bit_and: return "$a & $b";
    case bit_or: return "$a | $b";
    case bit_xor: return "$a ^ $b";
    case add:
    case subtract:
    case multiply:
    case squared_difference: return real_formula(function);
    default: return "";
  }
}

bool is_division(BinaryFunction function) {
  return function >= BinaryFunction::divide && function <= BinaryFunction::remainder;
}
bool is_extreme(BinaryFunction function) {
  return function == BinaryFunction::minimum || function == BinaryFunction::maximum;
}

std::string integer_division(Expression& code, const ir::Node& node, const std::string& a,
                             const std::string& b, DType dtype) {
  code.line(text("if ({} == 0) {}", b,
                 code.kernel.report(text("{}: an integer is divided by zero", node.label()))));
  // Dividing by -1 is the one division that can overflow.
  const std::string_view scalar = scalar_type(dtype);
  const std::string divisor = code.let(scalar, fill("$b == 0 || $b == -1 ? 1 : $b", a, b));
  std::string quotient =
      code.let(scalar, text("{} == -1 ? -{} : {} / {}", b, as_unsigned(a, dtype), a, divisor));
  std::string rest = code.let(scalar, text("{} % {}", a, divisor));
  const std::string rounded_up = fill("($a != 0 && ($a < 0) != ($b < 0))", rest, b);
  switch (node.op.as<ops::Binary>()->function) {
    case BinaryFunction::floor_divide: return text("{} - {}", quotient, rounded_up);
    case BinaryFunction::floor_modulo: return text("{} + {} * {}", rest, rounded_up, b);
    case BinaryFunction::remainder: return rest;
    default: return quotient;
  }
}

std::string quantized_sum(Expression& code, const ops::Binary& op, const Lanes& x, const TensorType& a,
                          const TensorType& b, const TensorType& result) {
  const ops::AddMultipliers by(a, b, result, op.function == BinaryFunction::subtract);
  const ops::OutputRange range(result, op.bounds);
  const std::string_view type = is_byte(a.dtype) && is_byte(b.dtype) ? "int" : "long";
  const std::string sum = text("(({}){} * {} + ({}){} * {} + ({}){}L) >> {}", type, x[0], code.number(by.a),
                               type, x[1], code.number(by.b), type, by.rounding(), by.shift);
  return code.let(
      "int", text("clamp({}, ({}){}, ({}){})", sum, type, code.number(range.low - range.zero_point), type,
                  code.number(range.high - range.zero_point)));
}

bool has_integer_formula(BinaryFunction function) { return function <= BinaryFunction::multiply; }

/// For operands too wide for a table. Empty unless fp32 gives the reference's very result.
std::string_view exact_formula(BinaryFunction function) {
  if (function == BinaryFunction::divide) return "divide_exactly($a, $b)";
  return is_extreme(function) || function == BinaryFunction::prelu ? real_formula(function) : "";
}

Lanes binary(Expression& code, const ir::Node& node, const Run& run) {
  const auto& op = *node.op.as<ops::Binary>();
  const TensorType& a = code.graph.type(node.inputs[0]);
  const TensorType& b = code.graph.type(node.inputs[1]);
  const TensorType& type = code.graph.type(node.outputs[0]);
  const bool goes_by_reals = type.quantization && !has_integer_formula(op.function);
  if (goes_by_reals && is_byte(a.dtype) && is_byte(b.dtype)) return tabulated(code, node, run);
  return each_lane(code, node, run, 2, [&](const Lanes& x) {
    if (goes_by_reals)
      return code.from_real(fill(exact_formula(op.function), code.real(x[0], a), code.real(x[1], b)), type,
                            op.bounds);
    if (type.quantization && op.function == BinaryFunction::multiply) {
      const float multiplier = ops::requantize_multiplier(
          static_cast<double>(a.quantization.scale()) * b.quantization.scale(), type.quantization.scale());
      const std::string_view wide = is_byte(a.dtype) || is_byte(b.dtype) ? "int" : "long";
      return code.from_steps(text("convert_float(({}){} * {}) * {}", wide, x[0], x[1], literal(multiplier)),
                             type, op.bounds);
    }
    if (type.quantization) return quantized_sum(code, op, x, a, b, type);
    if (is_float(type.dtype))
      return code.from_real(fill(real_formula(op.function), x[0], x[1]), type, op.bounds);
    if (is_division(op.function))
      return wrapped(code, integer_division(code, node, x[0], x[1], type.dtype), type.dtype);
    if (is_extreme(op.function))
      return wrapped(code, fill(real_formula(op.function), x[0], x[1]), type.dtype);
    return wrapped(
        code,
        fill(wrapping_formula(op.function), as_unsigned(x[0], type.dtype), as_unsigned(x[1], type.dtype)),
        type.dtype);
  });
}

std::string refuse_binary(const ir::Graph& graph, const ir::Node& node) {
  const BinaryFunction function = node.op.as<ops::Binary>()->function;
  const TensorType& type = graph.type(node.outputs[0]);
  const bool has_formula =
      type.quantization
          ? has_integer_formula(function) || !exact_formula(function).empty() ||
                (is_byte(graph.type(node.inputs[0]).dtype) && is_byte(graph.type(node.inputs[1]).dtype))
      : is_float(type.dtype)
          ? !real_formula(function).empty()
          : is_division(function) || is_extreme(function) || !wrapping_formula(function).empty();
  return has_formula ? "" : text("no kernel for {} on {}", function, type.dtype);
}

int binary_cost(const ir::Graph& graph, const ir::Node& node) {
  const BinaryFunction function = node.op.as<ops::Binary>()->function;
  if (is_division(function) || function == BinaryFunction::power || function == BinaryFunction::atan2)
    return 8;
  return graph.type(node.inputs[0]).quantization ? 4 : 1;
}

Lanes compare(Expression& code, const ir::Node& node, const Run& run) {
  constexpr std::array<std::string_view, 6> signs{"==", "!=", "<", "<=", ">", ">="};
  return each_lane(code, node, run, 2, [&](const Lanes& x) {
    const std::string a = code.real(x[0], code.graph.type(node.inputs[0]));
    const std::string b = code.real(x[1], code.graph.type(node.inputs[1]));
    return code.let("int",
                    text("{} {} {}", a, signs[static_cast<int>(node.op.as<ops::Compare>()->relation)], b));
  });
}

Lanes select(Expression& code, const ir::Node& node, const Run& run) {
  return each_lane(code, node, run, 3, [&](const Lanes& x) {
    return code.let(scalar_type(code.graph.type(node.outputs[0]).dtype),
                    text("{} ? {} : {}", x[0], x[1], x[2]));
  });
}

Lanes cast(Expression& code, const ir::Node& node, const Run& run) {
  const TensorType& from = code.graph.type(node.inputs[0]);
  const TensorType& to = code.graph.type(node.outputs[0]);
  return each_lane(code, node, run, 1, [&](const Lanes& x) {
    const std::string value = stored_value(code, x[0], from);
    if (is_float(to.dtype)) return code.from_real(text("convert_float({})", value), to);
    if (!is_float(from.dtype) || to.dtype == DType::boolean) return wrapped(code, value, to.dtype);
    return code.let(scalar_type(to.dtype),
                    text("{} != {} ? 0 : convert_{}_sat({})", value, value, memory_type(to.dtype), value));
  });
}

Lanes recode(Expression& code, const ir::Node& node, const Run& run) {
  return each_lane(code, node, run, 1, [&](const Lanes& x) {
    return code.from_real(code.real(x[0], code.graph.type(node.inputs[0])), code.graph.type(node.outputs[0]));
  });
}

std::string refuse_recode(const ir::Graph& graph, const ir::Node& node) {
  const TensorType& type = graph.type(node.outputs[0]);
  return type.quantization && bits_of(type.dtype) > 16 ? text("no kernel quantizes to {}", type.dtype) : "";
}

Lanes reinterpret(Expression& code, const ir::Node& node, const Run& run) {
  const TensorType& to = code.graph.type(node.outputs[0]);
  return each_lane(code, node, run, 1, [&](const Lanes& x) {
    return centred(code, wrapped(code, stored_value(code, x[0], code.graph.type(node.inputs[0])), to.dtype),
                   to);
  });
}

std::string refuse_reinterpret(const ir::Graph& graph, const ir::Node& node) {
  const bool are_integers =
      is_integer(graph.type(node.inputs[0]).dtype) && is_integer(graph.type(node.outputs[0]).dtype);
  return are_integers ? "" : "no kernel reinterprets the bits of floats or booleans";
}

Lanes look_up(Expression& code, const ir::Node& node, const Run& run) {
  return each_lane(code, node, run, 1, [&](const Lanes& x) {
    const std::string byte = text("(uchar){}", stored_value(code, x[0], code.graph.type(node.inputs[0])));
    return code.read(node.inputs[1], {code.let_index(byte)}).front();
  });
}

template <int cost>
int costs(const ir::Graph&, const ir::Node&) {
  return cost;
}

}  // namespace

std::string apply(const ops::Unary& op, const std::string& real) { return fill(real_formula(op), real); }

std::span<const Rule> elementwise_rules() {
  static constexpr std::array rules{
      Rule{ops::Unary::name, nullptr, unary, unary_cost, true},
      Rule{ops::Clamp::name, nullptr, clamp, costs<1>, true},
      Rule{ops::Binary::name, refuse_binary, binary, binary_cost, true},
      Rule{ops::Compare::name, nullptr, compare, costs<1>, true},
      Rule{ops::Select::name, nullptr, select, costs<1>, true},
      Rule{ops::Cast::name, nullptr, cast, costs<1>, true},
      Rule{ops::Recode::name, refuse_recode, recode, costs<4>, true},
      Rule{ops::Reinterpret::name, refuse_reinterpret, reinterpret, costs<0>, true},
      Rule{ops::LookUp::name, nullptr, look_up, costs<4>, true},
  };
  return rules;
}

}  // namespace ulna::opencl
