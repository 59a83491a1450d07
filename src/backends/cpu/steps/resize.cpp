#include "ops/resize.h"

#include <cstring>

#include "backends/cpu/steps/rules.h"
#include "core/arithmetic.h"
#include "core/thread_pool.h"
#include "ops/requantize.h"

namespace ulna::cpu {
namespace {

/// The first of the two neighbouring axes that are taken as height and width, if no other is resized.
std::optional<int> height_axis(const std::vector<ops::Resampling>& axes) {
  const auto resized = [](const ops::Resampling& axis) { return !axis.is_identity; };
  const auto rank = static_cast<int>(axes.size());
  const auto first = static_cast<int>(std::ranges::find_if(axes, resized) - axes.begin());
  const int height = std::min(first, rank - 2);
  if (height < 0 || std::any_of(axes.begin() + height + 2, axes.end(), resized)) return std::nullopt;
  return height;
}

std::string refuse_resize(const ir::Graph& graph, const ir::Node& node) {
  const auto& op = *node.op.as<ops::Resize>();
  if (op.interpolation == ops::Interpolation::cubic || op.antialias ||
      op.coordinates == ops::Coordinates::tf_crop_and_resize) {
    return "no kernel for a cubic, antialiased or cropping resize";
  }
  if (!height_axis(op.resamplings(graph.type(node.inputs[0]), graph.constants_of(node)))) {
    return "no kernel to resize more than two neighbouring axes";
  }
  return unless_f32_or_bytes(graph, node);
}

/// Two sources and two weights for each output, as the kernel takes them.
struct Pairs {
  Pairs(const ops::Resampling& axis, bool quantized) {
    for (std::size_t first = 0; first < axis.sources.size(); first += axis.taps) {
      for (const std::size_t tap : {0, 1}) {
        const bool is_real = tap == 0 || axis.taps == 2;
        const double weight = is_real ? axis.weights[first + tap] : 0;
        sources.push_back(axis.sources[is_real ? first + tap : first]);
        weights.push_back(quantized ? static_cast<std::uint32_t>(std::ldexp(weight, ops::resize_weight_bits))
                                    : std::bit_cast<std::uint32_t>(static_cast<float>(weight)));
      }
    }
  }

  std::vector<Size> sources;
  std::vector<std::uint32_t> weights;
};

void lower_resize(Lowering& lowering, const Fusion& fusion) {
  const auto& op = fusion.op<ops::Resize>();
  const TensorType& x = lowering.graph.type(fusion.input(0));
  const std::vector<ops::Resampling> axes = op.resamplings(x, lowering.graph.constants_of(*fusion.node));
  const int axis = height_axis(axes).value_or(0);
  const bool quantized = !is_f32(x);
  const Size input_height = x.shape[axis];
  const AxisSplit input = split_at(x.shape, axis + 1);
  const AxisSplit output = split_at(lowering.shape(fusion.output()), axis + 1);
  const Size height = lowering.shape(fusion.output())[axis];
  const Size pixel = input.inner * element_size(x);
  const Kernels& kernels = lowering.kernels;
  const Kernel<BlendArgs>& blend = quantized ? kernels.blend_bytes : kernels.blend_floats;
  // Copying keeps an infinity from meeting a weight of zero.
  const bool nearest = op.interpolation == ops::Interpolation::nearest;
  const int threads =
      lowering.threads_for(output.outer * output.extent * divide_up<Size>(input.inner, kernels.lanes) * 4);

  auto run = [=, &blend, rows = Pairs(axes[axis], quantized),
              columns = Pairs(axes[axis + 1], quantized)](const Frame& frame) {
    parallel_for(output.outer, threads, [&](std::int64_t row, int thread) {
      const Size y = row % height;
      const auto source_row = [&](Size i) {
        return frame.input(0) +
               (row / height * input_height + rows.sources[2 * y + i]) * input.extent * pixel;
      };
      std::byte* target = frame.output() + row * output.extent * pixel;
      if (nearest) {
        const std::byte* source = source_row(0);
        for (Size i = 0; i < output.extent; ++i)
          std::memcpy(target + i * pixel, source + columns.sources[2 * i] * pixel, pixel);
      } else {
        blend({{source_row(0), source_row(1)},
               &rows.weights[2 * y],
               input.extent,
               input.inner,
               columns.sources.data(),
               columns.weights.data(),
               output.extent,
               ops::resize_weight_bits,
               frame.scratch(thread),
               target});
      }
    });
  };
  lowering.add_step(lowering.describe(fusion, nearest ? "resize nearest" : blend.entry.name),
                    {{fusion.input(0)},
                     {fusion.output()},
                     std::move(run),
                     static_cast<std::size_t>(input.extent * input.inner + kernels.lanes) * 4,
                     threads});
}

constexpr std::array rules{Rule{ops::Resize::name, refuse_resize, lower_resize}};

}  // namespace

std::span<const Rule> resize_rules() { return rules; }

}  // namespace ulna::cpu
