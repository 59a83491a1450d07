// Operators on indices, flags and other types that the vector kernels do not cover: typed loops, which the
// compiler vectorises as far as the baseline allows.
#include "backends/cpu/steps/scalar.h"

#include <cstring>

#include "backends/cpu/steps/nest.h"
#include "backends/cpu/steps/rules.h"
#include "core/half.h"
#include "ops/binary.h"
#include "ops/convert.h"
#include "ops/look_up.h"
#include "ops/reduce.h"

namespace ulna::cpu {
namespace {

/// Constants may be misaligned.
template <typename T>
T load(const std::byte* data, Size index) {
  T value;
  std::memcpy(&value, data + index * sizeof value, sizeof value);
  return value;
}

/// Calls `visit(T{})` if `dtype` is one of the common plain types, and says whether it was.
bool with_plain_type(DType dtype, const auto& visit) {
  switch (dtype) {
    case DType::f32: visit(float{}); return true;
    case DType::i32: visit(std::int32_t{}); return true;
    case DType::i64: visit(std::int64_t{}); return true;
    case DType::u8:
    case DType::boolean: visit(std::uint8_t{}); return true;
    default: return false;
  }
}

bool is_plain(const TensorType& type) {
  return !type.quantization && with_plain_type(type.dtype, [](auto) {});
}

using RowInputs = std::array<const std::byte*, 3>;
/// Computes one row, given its operands' first elements and their strides.
using RowFunction =
    std::function<void(const RowInputs& inputs, const Nest::Offsets& strides, std::byte* output, Size count)>;

void add_loop_step(Lowering& lowering, const Fusion& fusion, std::string kernel,
                   const RowFunction& function) {
  const std::vector<ir::ValueId>& inputs = fusion.node->inputs;
  const Shape& shape = lowering.shape(fusion.output());
  std::array<PerAxis, Nest::most_tensors> strides{};
  Nest::Offsets elements{};
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    strides[i] = broadcast_strides(lowering.shape(inputs[i]), shape);
    elements[i] = element_size(lowering.graph.type(inputs[i]));
  }
  strides.back() = strides_of(shape);
  elements.back() = element_size(lowering.graph.type(fusion.output()));
  Nest nest(shape, strides);
  nest.share(lowering, 64);
  lowering.add_step(lowering.describe(fusion, std::move(kernel)),
                    {inputs, {fusion.output()}, [=, count = inputs.size()](const Frame& frame) {
                       nest.for_each_block([&](const Nest::Offsets& at, Size rows, Size columns) {
                         const Nest::Offsets steps{nest.column_stride(0), nest.column_stride(1),
                                                   nest.column_stride(2)};
                         for (Size row = 0; row < rows; ++row) {
                           const auto offset = [&](std::size_t i) {
                             return (at[i] + row * nest.row_stride(i)) * elements[i];
                           };
                           RowInputs starts{};
                           for (std::size_t i = 0; i < count; ++i) starts[i] = frame.input(i) + offset(i);
                           function(starts, steps, frame.output() + offset(Nest::most_tensors - 1), columns);
                         }
                       });
                     }});
}

std::string refuse_cast(const ir::Graph& graph, const ir::Node& node) {
  const TensorType& from = graph.type(node.inputs[0]);
  const TensorType& to = graph.type(node.outputs[0]);
  if ((from.dtype == DType::f16 && is_f32(to)) || (is_f32(from) && to.dtype == DType::f16)) return "";
  // From floats to integers saturates, and is left to the reference.
  const bool has_loop = is_plain(from) && is_plain(to) && (!is_f32(from) || to.dtype == DType::boolean);
  return has_loop ? "" : text("no kernel from {} to {}", from, to.dtype);
}

template <typename From, typename To>
void cast_row(const RowInputs& inputs, const Nest::Offsets&, std::byte* output, Size count) {
  const std::byte* input = inputs[0];
  for (Size i = 0; i < count; ++i) reinterpret_cast<To*>(output)[i] = static_cast<To>(load<From>(input, i));
}

void narrow_row(const RowInputs& inputs, const Nest::Offsets&, std::byte* output, Size count) {
  for (Size i = 0; i < count; ++i)
    reinterpret_cast<std::uint16_t*>(output)[i] = to_f16(load<float>(inputs[0], i));
}

void lower_cast(Lowering& lowering, const Fusion& fusion) {
  const DType to = fusion.op<ops::Cast>().to;
  if (to == DType::f16) return add_loop_step(lowering, fusion, "cast", narrow_row);
  if (lowering.graph.type(fusion.input(0)).dtype == DType::f16) {
    return add_loop_step(
        lowering, fusion, "cast",
        [&widen = lowering.kernels.widen_halves](const RowInputs& inputs, const Nest::Offsets&,
                                                 std::byte* output, Size count) {
          widen({.input = {inputs[0], 0}, .output = {output, 0}, .rows = 1, .columns = count});
        });
  }
  with_plain_type(lowering.graph.type(fusion.input(0)).dtype, [&]<typename From>(From) {
    with_plain_type(to, [&]<typename To>(To) {
      add_loop_step(lowering, fusion, "cast",
                    to == DType::boolean ? cast_row<From, bool> : cast_row<From, To>);
    });
  });
}

std::string refuse_compare(const ir::Graph& graph, const ir::Node& node) {
  const TensorType& a = graph.type(node.inputs[0]);
  return is_plain(a) ? "" : text("no kernel to compare {}", a);
}

template <typename T, typename Holds>
void compare_row(const RowInputs& inputs, const Nest::Offsets& strides, std::byte* output, Size count) {
  const auto loop = [count, output, a = inputs[0], b = inputs[1]](auto a_stride, auto b_stride) {
    for (Size i = 0; i < count; ++i)
      output[i] = static_cast<std::byte>(Holds{}(load<T>(a, i * a_stride), load<T>(b, i * b_stride)));
  };
  using Zero = std::integral_constant<Size, 0>;
  using One = std::integral_constant<Size, 1>;
  if (strides[0] == 0) return loop(Zero{}, One{});
  strides[1] == 0 ? loop(One{}, Zero{}) : loop(One{}, One{});
}

template <typename T>
RowFunction compare_function(ops::Relation relation) {
  switch (relation) {
    case ops::Relation::equal: return compare_row<T, std::equal_to<>>;
    case ops::Relation::not_equal: return compare_row<T, std::not_equal_to<>>;
    case ops::Relation::less: return compare_row<T, std::less<>>;
    case ops::Relation::less_equal: return compare_row<T, std::less_equal<>>;
    case ops::Relation::greater: return compare_row<T, std::greater<>>;
    case ops::Relation::greater_equal: break;
  }
  return compare_row<T, std::greater_equal<>>;
}

void lower_compare(Lowering& lowering, const Fusion& fusion) {
  with_plain_type(lowering.graph.type(fusion.input(0)).dtype, [&]<typename T>(T) {
    add_loop_step(lowering, fusion, "compare", compare_function<T>(fusion.op<ops::Compare>().relation));
  });
}

std::string refuse_select(const ir::Graph& graph, const ir::Node& node) {
  const TensorType& values = graph.type(node.inputs[1]);
  return is_plain(values) ? "" : text("no kernel to select {}", values);
}

template <typename T>
void select_row(const RowInputs& inputs, const Nest::Offsets& strides, std::byte* output, Size count) {
  for (Size i = 0; i < count; ++i) {
    const std::size_t chosen = inputs[0][i * strides[0]] != std::byte{0} ? 1 : 2;
    reinterpret_cast<T*>(output)[i] = load<T>(inputs[chosen], i * strides[chosen]);
  }
}

void lower_select(Lowering& lowering, const Fusion& fusion) {
  with_plain_type(lowering.graph.type(fusion.output()).dtype,
                  [&]<typename T>(T) { add_loop_step(lowering, fusion, "select", select_row<T>); });
}

std::string refuse_arg_extreme(const ir::Graph& graph, const ir::Node& node) {
  const TensorType& x = graph.type(node.inputs[0]);
  if (node.op.as<ops::ArgExtreme>()->last_of_ties) return "no kernel that gives ties to the last index";
  return is_f32(x) || is_byte(x.dtype) ? "" : text("no ArgExtreme kernel for {}", x.dtype);
}

template <typename T, typename Beats>
void add_arg_extreme(Lowering& lowering, const Fusion& fusion) {
  const AxisSplit split = split_at(lowering.shape(fusion.input(0)), fusion.op<ops::ArgExtreme>().axis);
  lowering.add_step(lowering.describe(fusion, "arg extreme"),
                    {{fusion.input(0)}, {fusion.output()}, [split](const Frame& frame) {
                       const std::byte* x = frame.input(0);
                       auto* indices = reinterpret_cast<std::int64_t*>(frame.output());
                       ops::for_each_line(split, [&](Size first, Size stride) {
                         Size best = 0;
                         T leader = load<T>(x, first);
                         for (Size i = 1; i < split.extent; ++i) {
                           const T value = load<T>(x, first + i * stride);
                           if (Beats{}(value, leader)) [[unlikely]] {
                             best = i;
                             leader = value;
                           }
                         }
                         *indices++ = best;
                       });
                     }});
}

void lower_arg_extreme(Lowering& lowering, const Fusion& fusion) {
  const auto add = [&]<typename T>(T) {
    (fusion.op<ops::ArgExtreme>().greatest ? add_arg_extreme<T, std::greater<>>
                                           : add_arg_extreme<T, std::less<>>)(lowering, fusion);
  };
  const DType dtype = lowering.type(fusion.input(0)).dtype;
  dtype == DType::f32 ? add(float{}) : dtype == DType::i8 ? add(std::int8_t{}) : add(std::uint8_t{});
}

/// In unsigned arithmetic, which wraps.
template <typename T, typename Combine>
void integer_row(const RowInputs& inputs, const Nest::Offsets& strides, std::byte* output, Size count) {
  for (Size i = 0; i < count; ++i) {
    reinterpret_cast<T*>(output)[i] =
        Combine{}(load<T>(inputs[0], i * strides[0]), load<T>(inputs[1], i * strides[1]));
  }
}

template <typename T>
RowFunction integer_function(ops::BinaryFunction function) {
  switch (function) {
    case ops::BinaryFunction::add: return integer_row<T, std::plus<>>;
    case ops::BinaryFunction::subtract: return integer_row<T, std::minus<>>;
    case ops::BinaryFunction::multiply: return integer_row<T, std::multiplies<>>;
    case ops::BinaryFunction::bit_and: return integer_row<T, std::bit_and<>>;
    case ops::BinaryFunction::bit_or: return integer_row<T, std::bit_or<>>;
    default: return nullptr;
  }
}

template <typename T>
struct FloorDivide {
  T operator()(T a, T positive) const { return a / positive - (a % positive < 0 ? 1 : 0); }
};

/// Other divisors can fail or overflow.
bool is_positive_constant(const ir::Value& value) {
  return value.constant &&
         std::ranges::all_of(read<std::int64_t>(value.constant), [](std::int64_t x) { return x > 0; });
}

RowFunction integer_function(const ir::Graph& graph, const ir::Node& node) {
  const ops::BinaryFunction function = node.op.as<ops::Binary>()->function;
  const TensorType& type = graph.type(node.outputs[0]);
  if (node.op.as<ops::Binary>()->bounds != ops::Bounds{} || type.quantization) return nullptr;
  if (function == ops::BinaryFunction::floor_divide && type.dtype == DType::i32 &&
      is_positive_constant(graph.value(node.inputs[1])))
    return integer_row<std::int32_t, FloorDivide<std::int32_t>>;
  if (type.dtype == DType::boolean && function >= ops::BinaryFunction::bit_and)
    return integer_function<std::uint8_t>(function);
  if (type.dtype == DType::i32) return integer_function<std::uint32_t>(function);
  return type.dtype == DType::i64 ? integer_function<std::uint64_t>(function) : nullptr;
}

/// Any function of two quantized bytes is a table of 65,536 entries, which the reference fills.
RowFunction tabulated_function(Lowering& lowering, const Fusion& fusion) {
  const TensorType a = ops::Encoding::of(lowering.type(fusion.input(0))).with_shape({256, 1});
  const TensorType b = ops::Encoding::of(lowering.type(fusion.input(1))).with_shape({256});
  const TensorType result = ops::Encoding::of(lowering.type(fusion.output())).with_shape({256, 256});
  const backend::PackedWeights table =
      lowering.weights.get({}, text("{} of {} and {} to {}", fusion.node->op, a, b, result),
                           result.byte_size(), [&](std::byte* entries) {
                             const std::array operands{ops::every_byte(a), ops::every_byte(b)};
                             const std::array results{Tensor::borrow(result, entries)};
                             fusion.node->op.reference(operands, results);
                           });
  return [table](const RowInputs& inputs, const Nest::Offsets& strides, std::byte* output, Size count) {
    const auto loop = [=, entries = table.get(), a = inputs[0], b = inputs[1]](Size a_stride, Size b_stride) {
      for (Size i = 0; i < count; ++i)
        output[i] =
            entries[256 * std::to_integer<Size>(a[i * a_stride]) + std::to_integer<Size>(b[i * b_stride])];
    };
    loop(strides[0], strides[1]);
  };
}

constexpr std::array rules{
    Rule{ops::ArgExtreme::name, refuse_arg_extreme, lower_arg_extreme},
    Rule{ops::Cast::name, refuse_cast, lower_cast},
    Rule{ops::Compare::name, refuse_compare, lower_compare},
    Rule{ops::Select::name, refuse_select, lower_select},
};

}  // namespace

bool has_binary_loop(const ir::Graph& graph, const ir::Node& node) {
  const auto is_bytes = [&](ir::ValueId value) { return is_quantized_byte(graph.type(value)); };
  return (std::ranges::all_of(node.inputs, is_bytes) && is_bytes(node.outputs[0])) ||
         integer_function(graph, node) != nullptr;
}

void lower_binary_loop(Lowering& lowering, const Fusion& fusion) {
  const RowFunction function = integer_function(lowering.graph, *fusion.node);
  add_loop_step(lowering, fusion, function ? "zip integers" : "look up pairs",
                function ? function : tabulated_function(lowering, fusion));
}

std::span<const Rule> scalar_rules() { return rules; }

}  // namespace ulna::cpu
