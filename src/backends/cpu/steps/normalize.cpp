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
  return is_quantized_short(x) && is_quantized_short(graph.type(node.outputs[0]))
             ? ""
             : unless_f32_or_bytes(graph, node);
}

template <typename Stored>
void lower_integer_softmax(Lowering& lowering, const Fusion& fusion, const AxisSplit& split) {
  const TensorType result = lowering.type(fusion.output());
  const double scale = static_cast<double>(fusion.op<ops::Softmax>().beta) *
                       lowering.type(fusion.input(0)).quantization.scale();
  constexpr Size distances = Size{1} << (8 * sizeof(Stored));
  const backend::PackedWeights table = lowering.weights.get(
      {}, text("softmax {} {}", distances, scale), distances * 4, [&](std::byte* entries) {
        for (Size distance = 0; distance < distances; ++distance)
          reinterpret_cast<std::int32_t*>(entries)[distance] = ops::softmax_weight(distance, scale);
      });
  add_shared_step(
      lowering, fusion, "softmax integers", {fusion.input(0)}, split.outer, split.outer * split.extent * 4,
      [=, range = ops::OutputRange(result), result_scale = result.quantization.scale()](const Frame& frame,
                                                                                        Interval rows) {
        const auto* weights = reinterpret_cast<const std::int32_t*>(table.get());
        for (Size row = rows.first; row < rows.end; ++row) {
          const std::span x(reinterpret_cast<const Stored*>(frame.input(0)) + row * split.extent,
                            split.extent);
          Stored* output = reinterpret_cast<Stored*>(frame.output()) + row * split.extent;
          const Stored greatest = std::ranges::max(x);
          std::int64_t total = 0;
          for (const Stored value : x) total += weights[greatest - value];
          const float multiplier = ops::softmax_multiplier(total, result_scale);
          for (const Stored value : x)
            *output++ = static_cast<Stored>(range.requantize(weights[greatest - value], multiplier));
        }
      });
}

constexpr Size longest_short_row = 16;

/// Short rows would leave most lanes idle, so they are stood on end, a block at a time.
void lower_short_softmax(Lowering& lowering, const Fusion& fusion, const AxisSplit& split) {
  const Kernels& kernels = lowering.kernels;
  const Size size = split.extent * 4;
  add_shared_step(lowering, fusion, kernels.softmax_columns.entry.name, {fusion.input(0)}, split.outer,
                  split.outer * size,
                  [=, &kernels, beta = fusion.op<ops::Softmax>().beta](const Frame& frame, Interval rows) {
                    constexpr Size at_once = 128;
                    std::array<float, longest_short_row * at_once> block;
                    const Rows source{block.data(), at_once * 4};
                    const MutableRows target{block.data(), at_once * 4};
                    for (Size first = rows.first; first < rows.end; first += at_once) {
                      const Size count = std::min(at_once, rows.end - first);
                      kernels.transpose({{frame.input(0) + first * size, size}, target, count, split.extent});
                      kernels.softmax_columns({source, target, split.extent, count, beta});
                      kernels.transpose({source, {frame.output() + first * size, size}, split.extent, count});
                    }
                  });
}

void lower_softmax(Lowering& lowering, const Fusion& fusion) {
  const auto& op = fusion.op<ops::Softmax>();
  const AxisSplit split = split_at(lowering.shape(fusion.input(0)), op.axis);
  const Kernels& kernels = lowering.kernels;
  switch (lowering.type(fusion.input(0)).dtype) {
    case DType::i8: return lower_integer_softmax<std::int8_t>(lowering, fusion, split);
    case DType::u8: return lower_integer_softmax<std::uint8_t>(lowering, fusion, split);
    case DType::i16: return lower_integer_softmax<std::int16_t>(lowering, fusion, split);
    default: break;
  }
  if (split.inner == 1 && split.extent <= longest_short_row && split.outer >= kernels.lanes)
    return lower_short_softmax(lowering, fusion, split);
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
