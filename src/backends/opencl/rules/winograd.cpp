#include "backends/opencl/rules/winograd.h"

#include "backends/opencl/rules/sums.h"

namespace ulna::opencl {
namespace {

constexpr std::int64_t points = 16;

ops::Slides slides_of(const ops::Conv& op, const Shape& x) { return op.window.slides(x, {3, 3}); }

std::int64_t count_tiles(const ops::Conv& op, const Shape& x) {
  const ops::Slides slides = slides_of(op, x);
  return x[0] * divide_up<std::int64_t>(slides[1].output, 2) * divide_up<std::int64_t>(slides[2].output, 2);
}

/// Takes the convolution's x, and gives [1, tiles, points * channels].
struct WinogradInput {
  static constexpr std::string_view name = "WinogradInput";
  ops::Conv conv;
  ULNA_FIELDS(conv)

  ir::Types infer(ir::Inputs in) const {
    return {{DType::f32, {1, count_tiles(conv, in[0].shape()), points * in[0].shape()[3]}}};
  }
};

/// Takes the convolution's operands and then the products, and gives its result.
struct WinogradOutput {
  static constexpr std::string_view name = "WinogradOutput";
  ops::Conv conv;
  ULNA_FIELDS(conv)

  ir::Types infer(ir::Inputs in) const { return conv.infer(in.first(3)); }
};

/// As the filter of a pointwise convolution with a group for each point.
void transform_filter(const WeightView& weights, float* transformed) {
  constexpr std::array<std::array<double, 3>, 4> transform{
      {{1, 0, 0}, {0.5, 0.5, 0.5}, {0.5, -0.5, 0.5}, {0, 0, 1}}};
  const std::vector<float> filter = centred_weights(weights.tensor, true);
  for (std::int64_t i = 0; i < weights.outputs * weights.inputs; ++i) {
    const float* taps = filter.data() + i / weights.inputs * weights.output_stride +
                        i % weights.inputs * weights.input_stride;
    for (std::int64_t y = 0; y < 4; ++y) {
      std::array<double, 3> row{};
      for (std::int64_t tap = 0; tap < 9; ++tap)
        row[tap % 3] += transform[y][tap / 3] * taps[tap * weights.tap_stride];
      for (std::int64_t x = 0; x < 4; ++x) {
        transformed[(4 * y + x) * weights.outputs * weights.inputs + i] = static_cast<float>(
            transform[x][0] * row[0] + transform[x][1] * row[1] + transform[x][2] * row[2]);
      }
    }
  }
}

Step transform_step(Lowering& lowering, const ir::Node& node, const ops::Conv& op, std::int64_t channels,
                    const std::function<void(KernelWriter&)>& define) {
  const Sizes x = lowering.sizes(node.inputs[0]);
  const ops::Slides slides = slides_of(op, lowering.type(node.inputs[0]).shape);
  Sizes y = x;
  for (const int axis : {1, 2}) y[axis] = x[axis].derive(slides[axis].output, 2);
  const std::int64_t items = count_tiles(op, lowering.type(node.inputs[0]).shape) * channels / 4;
  return {group_sizes(lowering.device, items), [=, &lowering, &node](const Tile& tile) {
            KernelWriter kernel(lowering, node);
            Geometry(x, y, slides).define(kernel);
            kernel.define_sizes({{"IMAGES", x[0]}, {"CHANNELS", channels}});
            define(kernel);
            return std::move(kernel).finish(
                {"window", "winograd", node.op.is<WinogradInput>() ? "winograd_input" : "winograd_output"},
                tile.group_x, divide_up(items, tile.group_x));
          }};
}

Step lower_input(Lowering& lowering, const ir::Node& node) {
  const std::int64_t channels = lowering.type(node.inputs[0]).shape[3];
  return transform_step(lowering, node, node.op.as<WinogradInput>()->conv, channels,
                        [&node](KernelWriter& kernel) {
                          kernel.reader("x", node.inputs[0], {4});
                          kernel.writer("y", node.outputs[0], {4});
                        });
}

Step lower_output(Lowering& lowering, const ir::Node& node) {
  const ops::Conv& op = node.op.as<WinogradOutput>()->conv;
  const WeightView weights = WeightView::of_filter(lowering.graph.value(node.inputs[1]).constant, op.layout);
  return transform_step(lowering, node, op, weights.outputs,
                        [weights, &lowering, &node, &op](KernelWriter& kernel) {
                          kernel.define_sizes({{"INPUTS", weights.inputs}});
                          kernel.reader("x", node.inputs[0]);
                          kernel.reader("w", pack_weights(lowering, weights, DType::f32), {4});
                          kernel.reader("bias", node.inputs[2], {4});
                          kernel.reader("points", node.inputs[3], {4});
                          kernel.writer("y", node.outputs[0], {4}, op.bounds);
                        });
}

/// The transforms move four times the tensors' bytes each way, and take two launches.
bool pays(const WeightView& weights, std::int64_t tiles, std::int64_t pixels, const Device& device) {
  constexpr std::int64_t multiply_adds_per_moved_float = 40;
  const std::int64_t saved = (9 * pixels - points * tiles) * weights.inputs * weights.outputs;
  const std::int64_t moved = 2 * points * tiles * (weights.inputs + weights.outputs);
  const auto room = static_cast<std::int64_t>(std::min<std::size_t>(device.most_buffer_bytes / 8, 1 << 28));
  return moved <= room && saved > multiply_adds_per_moved_float * moved / 2 + 4 * launch_cost(device);
}

}  // namespace

ir::Refs by_winograd(const ops::Conv& op, ir::Inputs in, const Device& device,
                     const compiler::CompileContext& context) {
  // Products of halves are quick enough that the transforms would cost more than they save.
  if (in[0].dtype() != DType::f32 || context.options.precision == Precision::fp16 || context.lean ||
      op.groups != 1 || ops::Filter(op.layout, in[1].shape()).window != Shape{3, 3})
    return {};
  const ops::Slides slides = slides_of(op, in[0].shape());
  const WeightView weights = WeightView::of_filter(in[1].constant(), op.layout);
  const bool is_plain = std::ranges::all_of(
      slides, [](const ops::Slide& slide) { return slide.stride == 1 && slide.dilation == 1; });
  const std::int64_t pixels = in[0].shape()[0] * slides[1].output * slides[2].output;
  if (!is_plain || weights.inputs % 4 != 0 || weights.outputs % 4 != 0 ||
      !pays(weights, count_tiles(op, in[0].shape()), pixels, device))
    return {};

  const Tensor filter = derived_constant(
      context.weights, {&weights.tensor, 1}, "winograd " + weights.key(),
      {DType::f32, {points * weights.outputs, 1, weights.inputs}},
      [&](const Tensor& result) { transform_filter(weights, result.mutable_values<float>().data()); });
  const ir::Ref products = ir::emit(ops::Conv{.groups = points},
                                    {ir::emit(WinogradInput{op}, {in[0]}), in[0].graph().constant(filter)});
  return {ir::emit(WinogradOutput{op}, {in[0], in[1], in[2], products})};
}

std::span<const Rule> winograd_rules() {
  static constexpr std::array rules{
      Rule{.op = WinogradInput::name,
           .lower = lower_input,
           .rereads = [](const ir::Graph&, const ir::Node&) -> std::int64_t { return 4; }},
      Rule{.op = WinogradOutput::name, .lower = lower_output},
  };
  return rules;
}

}  // namespace ulna::opencl
