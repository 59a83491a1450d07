#include "backends/cpu/steps/activation.h"
#include "backends/cpu/steps/nest.h"
#include "backends/cpu/steps/rules.h"
#include "backends/cpu/steps/scalar.h"
#include "ops/binary.h"
#include "ops/convert.h"
#include "ops/look_up.h"
#include "ops/products.h"
#include "ops/requantize.h"
#include "ops/unary.h"

namespace ulna::cpu {
namespace {

/// A step that calls `map(input, output, count)` on runs of the first operand.
void add_map_step(Lowering& lowering, const Fusion& fusion, const char* kernel, auto map) {
  const Size input_element = element_size(lowering.graph.type(fusion.input(0)));
  const Size output_element = element_size(lowering.graph.type(fusion.output()));
  Nest nest(lowering.shape(fusion.output()).elements());
  nest.share(lowering, 4 * std::max(input_element, output_element));
  lowering.add_step(lowering.describe(fusion, kernel),
                    {{fusion.input(0)}, {fusion.output()}, [=](const Frame& frame) {
                       nest.for_each_block([&](const Nest::Offsets& at, Size, Size count) {
                         map(Rows{frame.input(0) + at[0] * input_element, 0},
                             MutableRows{frame.output() + at[0] * output_element, 0}, count);
                       });
                     }});
}

void add_map_step(Lowering& lowering, const Fusion& fusion, const Kernel<MapArgs>& kernel, float scale = 0,
                  ByteRange range = {}) {
  add_map_step(
      lowering, fusion, kernel.entry.name,
      [&kernel, scale, range](Rows input, MutableRows output, Size count) {
        kernel(
            {.input = input, .output = output, .rows = 1, .columns = count, .alpha = scale, .range = range});
      });
}

std::string refuse_activation(const ir::Graph& graph, const ir::Node& node) {
  return Activation::can_follow(graph, node)
             ? ""
             : text("no kernel for {} on {}", node.op, graph.type(node.inputs[0]).dtype);
}

void lower_activation(Lowering& lowering, const Fusion& fusion) {
  const Activation activation(lowering, fusion.node);
  if (activation.is_identity()) return lowering.add_view(fusion, lowering.strided(fusion.input(0)));
  add_map_step(
      lowering, fusion, activation.kernel_name(),
      [activation](Rows input, MutableRows output, Size count) { activation(input, output, 1, count); });
}

std::string refuse_recode(const ir::Graph& graph, const ir::Node& node) {
  const TensorType& from = graph.type(node.inputs[0]);
  const TensorType& to = graph.type(node.outputs[0]);
  const bool has_kernel =
      is_quantized_byte(from) ? is_quantized_byte(to) || is_f32(to) : is_f32(from) && is_quantized_byte(to);
  return has_kernel ? "" : text("no kernel from {} to {}", from, to);
}

void lower_recode(Lowering& lowering, const Fusion& fusion) {
  const TensorType from = lowering.type(fusion.input(0));
  const TensorType to = lowering.type(fusion.output());
  if (from.quantization && to.quantization) return lower_activation(lowering, fusion);
  const TensorType& bytes = from.quantization ? from : to;
  add_map_step(lowering, fusion, from.quantization ? lowering.kernels.dequantize : lowering.kernels.quantize,
               bytes.quantization.scale(), byte_range(bytes));
}

void lower_reinterpret(Lowering& lowering, const Fusion& fusion) {
  if (lowering.is_flipped(fusion.input(0)) == lowering.is_flipped(fusion.output())) {
    lowering.add_view(fusion, lowering.strided(fusion.input(0)));
  } else {
    add_map_step(lowering, fusion, lowering.kernels.flip_sign);
  }
}

std::optional<ZipFunction> zip_function(ops::BinaryFunction function) {
  using enum ops::BinaryFunction;
  switch (function) {
    case add: return ZipFunction::add;
    case subtract: return ZipFunction::subtract;
    case multiply: return ZipFunction::multiply;
    case divide: return ZipFunction::divide;
    case minimum: return ZipFunction::minimum;
    case maximum: return ZipFunction::maximum;
    case squared_difference: return ZipFunction::squared_difference;
    case prelu: return ZipFunction::prelu;
    default: return std::nullopt;
  }
}

bool has_zip_kernel(const ir::Graph& graph, const ir::Node& node) {
  const std::optional<ZipFunction> zip = zip_function(node.op.as<ops::Binary>()->function);
  const TensorType& b = graph.type(node.inputs[1]);
  return zip && unless_f32_or_bytes(graph, node).empty() &&
         (is_f32(b) || (is_quantized_byte(b) && *zip <= ZipFunction::multiply));
}

std::string refuse_binary(const ir::Graph& graph, const ir::Node& node) {
  if (has_zip_kernel(graph, node) || has_binary_loop(graph, node)) return "";
  return text("no kernel for {} on {}", node.op.as<ops::Binary>()->function,
              graph.type(node.inputs[1]).dtype);
}

/// Where one short row, such as a value for each colour, meets many that follow each other, it is repeated so
/// that they can be taken together in whole vectors.
void zip_in_long_rows(const Kernel<ZipArgs>& kernel, ZipArgs args, Size element, const Kernels& kernels) {
  constexpr Size longest = 128;
  constexpr Size repeats = 32;
  const Size size = args.columns * element;
  Rows& shared = args.a.stride == 0 ? args.a : args.b;
  Rows& other = args.a.stride == 0 ? args.b : args.a;
  if (size >= longest || args.rows < 4 * repeats || args.a_repeats || args.b_repeats || shared.stride != 0 ||
      other.stride != size || args.output.stride != size) {
    return kernel(args);
  }
  std::array<std::byte, longest * repeats> repeated;
  kernels.copy({.input = shared, .output = {repeated.data(), size}, .rows = repeats, .columns = size});
  shared.data = repeated.data();
  other.stride = args.output.stride = size * repeats;
  const Size rest = args.rows % repeats * args.columns;
  args.rows /= repeats;
  args.columns *= repeats;
  kernel(args);
  if (rest == 0) return;
  other.data = static_cast<const std::byte*>(other.data) + args.rows * other.stride;
  args.output.data = static_cast<std::byte*>(args.output.data) + args.rows * args.output.stride;
  args.rows = 1;
  args.columns = rest;
  kernel(args);
}

void lower_binary(Lowering& lowering, const Fusion& fusion) {
  if (!has_zip_kernel(lowering.graph, *fusion.node)) return lower_binary_loop(lowering, fusion);
  const auto& op = fusion.op<ops::Binary>();
  const TensorType a = lowering.type(fusion.input(0));
  const TensorType b = lowering.type(fusion.input(1));
  const TensorType result = lowering.type(fusion.output());
  const Size element = element_size(result);
  Nest nest(result.shape, std::array{broadcast_strides(a.shape, result.shape),
                                     broadcast_strides(b.shape, result.shape), strides_of(result.shape)});
  nest.share(lowering, 16);

  ZipArgs args{.a = {nullptr, nest.row_stride(0) * element},
               .b = {nullptr, nest.row_stride(1) * element},
               .a_repeats = nest.column_stride(0) == 0,
               .b_repeats = nest.column_stride(1) == 0,
               .output = {nullptr, nest.row_stride(2) * element},
               .range = float_range(op.bounds)};
  const Kernels& kernels = lowering.kernels;
  const Kernel<ZipArgs>* kernel =
      &kernels.zip[static_cast<int>(zip_function(op.function).value_or(ZipFunction::add))];
  if (result.quantization && op.function == ops::BinaryFunction::multiply) {
    kernel = &kernels.multiply_bytes;
    args.sum.range = byte_range(result, op.bounds);
    args.a_zero_point = a.quantization.zero_point();
    args.b_zero_point = b.quantization.zero_point();
    args.multiplier = ops::product_multipliers(a, b, result, 1).front();
  } else if (result.quantization) {
    kernel = &kernels.add_bytes;
    args.sum = byte_sum(a, b, result, op.bounds, op.function == ops::BinaryFunction::subtract);
  }
  lowering.add_step(
      lowering.describe(fusion, kernel->entry.name),
      {{fusion.input(0), fusion.input(1)}, {fusion.output()}, [=, &kernels](const Frame& frame) {
         nest.for_each_block([&](const Nest::Offsets& at, Size rows, Size columns) {
           ZipArgs block = args;
           block.a.data = frame.input(0) + at[0] * element;
           block.b.data = frame.input(1) + at[1] * element;
           block.output.data = frame.output() + at[2] * element;
           block.rows = rows;
           block.columns = columns;
           zip_in_long_rows(*kernel, block, element, kernels);
         });
       }});
}

constexpr std::array rules{
    Rule{ops::Unary::name, refuse_activation, lower_activation},
    Rule{ops::Clamp::name, refuse_activation, lower_activation},
    Rule{ops::LookUp::name, refuse_activation, lower_activation},
    Rule{ops::Recode::name, refuse_recode, lower_recode},
    Rule{ops::Reinterpret::name, never_refuse, lower_reinterpret},
    Rule{ops::Binary::name, refuse_binary, lower_binary},
};

}  // namespace

std::span<const Rule> elementwise_rules() { return rules; }

}  // namespace ulna::cpu
