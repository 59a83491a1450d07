// Operators on indices, flags and other types that the vector kernels do not cover: typed loops, which the
// compiler vectorises as far as the baseline allows.
#include <cstring>

#include "backends/cpu/steps/nest.h"
#include "backends/cpu/steps/rules.h"
#include "ops/binary.h"
#include "ops/convert.h"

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

/// Computes one row, given its operands' first elements and their strides.
using RowFunction = void (*)(const std::array<const std::byte*, 3>& inputs, const Nest::Offsets& strides,
                             std::byte* output, Size count);

void add_loop_step(Lowering& lowering, const Fusion& fusion, std::string kernel, RowFunction function) {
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
                           std::array<const std::byte*, 3> starts{};
                           for (std::size_t i = 0; i < count; ++i) starts[i] = frame.input(i) + offset(i);
                           function(starts, steps, frame.output() + offset(Nest::most_tensors - 1), columns);
                         }
                       });
                     }});
}

std::string refuse_cast(const ir::Graph& graph, const ir::Node& node) {
  const TensorType& from = graph.type(node.inputs[0]);
  const TensorType& to = graph.type(node.outputs[0]);
  // From floats to integers saturates, and is left to the reference.
  const bool has_loop = is_plain(from) && is_plain(to) && (!is_f32(from) || to.dtype == DType::boolean);
  return has_loop ? "" : text("no kernel from {} to {}", from, to.dtype);
}

template <typename From, typename To>
void cast_row(const std::array<const std::byte*, 3>& inputs, const Nest::Offsets&, std::byte* output,
              Size count) {
  const std::byte* input = inputs[0];
  for (Size i = 0; i < count; ++i) reinterpret_cast<To*>(output)[i] = static_cast<To>(load<From>(input, i));
}

void lower_cast(Lowering& lowering, const Fusion& fusion) {
  const DType to = fusion.op<ops::Cast>().to;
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
void compare_row(const std::array<const std::byte*, 3>& inputs, const Nest::Offsets& strides,
                 std::byte* output, Size count) {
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
void select_row(const std::array<const std::byte*, 3>& inputs, const Nest::Offsets& strides,
                std::byte* output, Size count) {
  for (Size i = 0; i < count; ++i) {
    const std::size_t chosen = inputs[0][i * strides[0]] != std::byte{0} ? 1 : 2;
    reinterpret_cast<T*>(output)[i] = load<T>(inputs[chosen], i * strides[chosen]);
  }
}

void lower_select(Lowering& lowering, const Fusion& fusion) {
  with_plain_type(lowering.graph.type(fusion.output()).dtype,
                  [&]<typename T>(T) { add_loop_step(lowering, fusion, "select", select_row<T>); });
}

constexpr std::array rules{
    Rule{ops::Cast::name, refuse_cast, lower_cast},
    Rule{ops::Compare::name, refuse_compare, lower_compare},
    Rule{ops::Select::name, refuse_select, lower_select},
};

}  // namespace

std::span<const Rule> scalar_rules() { return rules; }

}  // namespace ulna::cpu
