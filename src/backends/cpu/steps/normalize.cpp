// Softmax and layer norm.
#include "ops/normalize.h"

#include "backends/cpu/steps/rows.h"
#include "backends/cpu/steps/rules.h"
#include "ops/reduce.h"
#include "ops/requantize.h"

namespace ulna::cpu {
namespace {

std::string refuse_softmax(const ir::Graph& graph, const ir::Node& node) {
  const auto& op = *node.op.as<ops::Softmax>();
  if (op.logarithm) return "no kernel for a logarithmic softmax";
  const TensorType& x = graph.type(node.inputs[0]);
  if (x.quantization && split_at(x.shape, op.axis).inner > 1)
    return "no kernel for a quantized softmax along an inner axis";
  return unless_f32_or_bytes(graph, node);
}

template <typename Byte>
void lower_byte_softmax(Lowering& lowering, const Fusion& fusion, const AxisSplit& split) {
  const TensorType result = lowering.type(fusion.output());
  const double scale = static_cast<double>(fusion.op<ops::Softmax>().beta) *
                       lowering.type(fusion.input(0)).quantization.scale();
  std::vector<std::int32_t> weights(256);
  for (Size distance = 0; distance < 256; ++distance)
    weights[distance] = ops::softmax_weight(distance, scale);
  add_shared_step(
      lowering, fusion, "softmax i8", {fusion.input(0)}, split.outer, split.outer * split.extent * 4,
      [=, range = ops::OutputRange(result), result_scale = result.quantization.scale()](const Frame& frame,
                                                                                        Interval rows) {
        for (Size row = rows.first; row < rows.end; ++row) {
          const std::span x(reinterpret_cast<const Byte*>(frame.input(0)) + row * split.extent, split.extent);
          Byte* output = reinterpret_cast<Byte*>(frame.output()) + row * split.extent;
          const Byte greatest = std::ranges::max(x);
          std::int64_t total = 0;
          for (const Byte value : x) total += weights[greatest - value];
          const float multiplier = ops::softmax_multiplier(total, result_scale);
          for (const Byte value : x)
            *output++ = static_cast<Byte>(range.requantize(weights[greatest - value], multiplier));
        }
      });
}

void lower_softmax(Lowering& lowering, const Fusion& fusion) {
  const auto& op = fusion.op<ops::Softmax>();
  const AxisSplit split = split_at(lowering.shape(fusion.input(0)), op.axis);
  const Kernels& kernels = lowering.kernels;
  if (!is_f32(lowering.graph.type(fusion.input(0)))) {
    return (kernels.signed_bytes ? lower_byte_softmax<std::int8_t>
                                 : lower_byte_softmax<std::uint8_t>)(lowering, fusion, split);
  }
  if (split.inner == 1) {
    return add_row_step(lowering, fusion, kernels.softmax, {fusion.input(0)},
                        {.rows = split.outer, .columns = split.extent, .parameter = op.beta});
  }
  const Size size = split.extent * split.inner * 4;
  add_shared_step(lowering, fusion, kernels.softmax_columns.entry.name, {fusion.input(0)}, split.outer,
                  split.outer * size / 8, [=, &kernels, beta = op.beta](const Frame& frame, Interval items) {
                    for (Size item = items.first; item < items.end; ++item) {
                      kernels.softmax_columns({.input = {frame.input(0) + item * size, split.inner * 4},
                                               .output = {frame.output() + item * size, split.inner * 4},
                                               .rows = split.extent,
                                               .columns = split.inner,
                                               .parameter = beta});
                    }
                  });
}

std::string refuse_normalize(const ir::Graph& graph, const ir::Node& node) {
  for (const ir::ValueId input : node.inputs) {
    if (input != ir::none && !is_f32(graph.type(input)))
      return text("no Normalize kernel for {}", graph.type(input).dtype);
  }
  return "";
}

void lower_normalize(Lowering& lowering, const Fusion& fusion) {
  const auto& op = fusion.op<ops::Normalize>();
  const Shape& shape = lowering.shape(fusion.input(0));
  const Size columns = op.row_length(shape);
  add_row_step(lowering, fusion, lowering.kernels.normalize, fusion.node->inputs,
               {.rows = shape.elements() / columns,
                .columns = columns,
                .parameter = op.epsilon,
                .subtract_mean = op.centre});
}

constexpr std::array rules{
    Rule{ops::Softmax::name, refuse_softmax, lower_softmax},
    Rule{ops::Normalize::name, refuse_normalize, lower_normalize},
};

}  // namespace

std::span<const Rule> normalize_rules() { return rules; }

}  // namespace ulna::cpu
