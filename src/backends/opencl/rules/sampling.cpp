#include "backends/opencl/rules/sums.h"
#include "ops/sample.h"

namespace ulna::opencl {
namespace {

std::string refuse_grid_sample(const ir::Graph& graph, const ir::Node& node) {
  const TensorType& x = graph.type(node.inputs[0]);
  // Beyond that, half of an extent is no longer exact in fp32.
  const bool is_small = std::ranges::max(x.shape) < 1 << 22;
  return is_float(x.dtype) && is_float(graph.type(node.inputs[1]).dtype) && x.shape.rank() <= 5 && is_small
             ? ""
             : text("no kernel samples {}", x);
}

Step lower_grid_sample(Lowering& lowering, const ir::Node& node) {
  const auto& op = *node.op.as<ops::GridSample>();
  const Sizes x = lowering.sizes(node.inputs[0]);
  const Sizes y = lowering.sizes(node.outputs[0]);
  const int width = width_for(x.back());
  const std::int64_t items = y.product().value / width;
  return {group_sizes(lowering.device, items), [=, &lowering, &node, &op](const Tile& tile) {
            KernelWriter kernel(lowering, node);
            const int axes = x.rank() - 2;
            const auto extent = [&](int from_last) { return from_last < axes ? x[axes - from_last] : 1; };
            kernel.define_sizes({{"WIDTH", width},
                                 {"AXES", axes},
                                 {"IMAGES", x[0]},
                                 {"CHANNELS", x.back()},
                                 {"SAMPLES", y.product(1, y.rank() - 1)},
                                 {"INPUT_X", extent(0)},
                                 {"INPUT_Y", extent(1)},
                                 {"INPUT_Z", extent(2)},
                                 {"TAPS", op.interpolation == ops::Interpolation::nearest  ? 1
                                          : op.interpolation == ops::Interpolation::linear ? 2
                                                                                           : 4}});
            kernel.define("MARGIN", literal(op.align_corners ? 0 : 0.5F));
            kernel.define_flags({{"REFLECTS", op.border == ops::Border::reflect},
                                 {"PADS_WITH_ZEROS", op.border == ops::Border::zeros}});
            kernel.reader("x", node.inputs[0], {width});
            kernel.reader("grid", node.inputs[1]);
            kernel.writer("y", node.outputs[0], {width});
            return std::move(kernel).finish({"grid_sample"}, tile.group_x, divide_up(items, tile.group_x));
          }};
}

}  // namespace

std::span<const Rule> sampling_rules() {
  static constexpr std::array rules{
      Rule{.op = ops::GridSample::name,
           .refuse = refuse_grid_sample,
           .lower = lower_grid_sample,
           .rereads = [](const ir::Graph&, const ir::Node&) -> std::int64_t { return 8; }}};
  return rules;
}

}  // namespace ulna::opencl
