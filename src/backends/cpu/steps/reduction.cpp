// Pooling and reductions, which share their kernels.
#include "backends/cpu/layers/layer.h"
#include "backends/cpu/steps/rows.h"
#include "backends/cpu/steps/rules.h"
#include "core/arithmetic.h"
#include "ops/pool.h"
#include "ops/reduce.h"
#include "ops/requantize.h"

namespace ulna::cpu {
namespace {

/// The pooling kernel for a node's types, and its last step for a window of any size.
class Pooler {
 public:
  Pooler(const Lowering& lowering, const Fusion& fusion, bool maximum, const ops::Bounds& bounds)
      : x_(lowering.type(fusion.input(0))),
        result_(lowering.type(fusion.node->outputs[0])),
        common_{.real_range = float_range(bounds)} {
    const Kernels& kernels = lowering.kernels;
    if (x_.quantization) {
      kernel_ = maximum             ? &kernels.max_pool_bytes
                : is_byte(x_.dtype) ? &kernels.sum_pool_bytes
                                    : &kernels.sum_pool_shorts;
      common_.byte_range = byte_range(result_, bounds);
    } else {
      kernel_ = maximum ? &kernels.max_pool_floats : &kernels.sum_pool_floats;
    }
  }

  const char* name() const { return kernel_->entry.name; }

  void operator()(PoolArgs args, std::int64_t divisor) const {
    args.real_range = common_.real_range;
    args.byte_range = common_.byte_range;
    args.multiplier =
        x_.quantization ? ops::mean_multiplier(x_, result_, divisor) : 1 / static_cast<float>(divisor);
    if (x_.quantization)
      args.offset = static_cast<std::int32_t>(-args.tap_rows * args.taps * x_.quantization.zero_point());
    (*kernel_)(args);
  }

 private:
  TensorType x_;
  TensorType result_;
  PoolArgs common_;
  const Kernel<PoolArgs>* kernel_;
};

std::string refuse_pooled_types(const ir::Graph& graph, const ir::Node& node, bool maximum,
                                std::int64_t taps) {
  const TensorType& x = graph.type(node.inputs[0]);
  if (x.quantization && maximum && ops::Encoding::of(x) != ops::Encoding::of(graph.type(node.outputs[0]))) {
    return "no kernel for a maximum that changes the quantization";
  }
  if (x.quantization && taps > std::int64_t{1} << 31 >> bits_of(x.dtype))
    return "the sums might not fit in 32 bits";
  const bool sums_shorts =
      !maximum && is_quantized_short(x) && is_quantized_short(graph.type(node.outputs[0]));
  return sums_shorts ? "" : unless_f32_or_bytes(graph, node);
}

class PoolLayer final : public Layer {
 public:
  PoolLayer(Lowering& lowering, const Fusion& fusion, const ops::Slides& slides)
      : Layer(lowering, fusion, Geometry::of(lowering, fusion, slides)),
        op_(fusion.op<ops::Pool>()),
        pooler_(lowering, fusion, op_.function == ops::PoolFunction::max, op_.bounds) {
    for (Size x = 0; x < geometry.x.output; ++x) {
      const Interval taps = taps_on_input(geometry.x, x);
      const bool continues =
          !runs_.empty() && taps.size() == geometry.x.size && runs_.back().taps.size() == geometry.x.size;
      if (!continues) runs_.push_back({{x, x}, taps});
      ++runs_.back().outputs.end;
    }
  }

  std::string kernel_name() const override { return pooler_.name(); }
  Size slices() const override { return 1; }
  Size cycles() const override {
    // Taps on the padding cost nothing, and a file can ask for any number of them.
    const auto taps = [](const ops::Slide& slide) { return std::min(slide.size, slide.input); };
    return taps(geometry.y) * taps(geometry.x) * divide_up<Size>(geometry.input_pixel_size, 32);
  }
  Size weight_size() const override { return 0; }
  std::size_t scratch_size(Size) const override { return 0; }

 private:
  /// Outputs of a row whose windows have the same taps.
  struct Run {
    Interval outputs;
    Interval taps;
  };

  Interval channels_of(Interval) const override { return {0, geometry.output_channels}; }

  void compute(const Band& band) const override {
    const Size pixel = geometry.input_pixel_size;
    const ops::Slides slides{ops::Slide{}, geometry.y, geometry.x};
    for (Size y = band.rows.first; y < band.rows.end; ++y) {
      const Interval rows = taps_on_input(geometry.y, y);
      const std::byte* input =
          band.input + (geometry.y.source(y, rows.first) - band.first_input_row) * geometry.input_row_size();
      std::byte* output = band.output + (y - band.rows.first) * geometry.output_row_size();
      for (const Run& run : runs_) {
        pooler_({.input = {input + geometry.x.source(run.outputs.first, run.taps.first) * pixel,
                           geometry.x.stride * pixel},
                 .output = {output + run.outputs.first * pixel, pixel},
                 .windows = run.outputs.size(),
                 .channels = geometry.output_channels,
                 .tap_rows = rows.size(),
                 .tap_row_stride = geometry.y.dilation * geometry.input_row_size(),
                 .taps = run.taps.size(),
                 .tap_stride = geometry.x.dilation * pixel},
                op_.divisor(slides, {0, y, run.outputs.first}, rows.size() * run.taps.size()));
      }
    }
  }

  ops::Pool op_;
  Pooler pooler_;
  std::vector<Run> runs_;
};

ops::Slides slides_of(const ir::Graph& graph, const ir::Node& node) {
  const auto& op = *node.op.as<ops::Pool>();
  return op.window.slides(graph.type(node.inputs[0]).shape, Shape(op.size));
}

std::string refuse_pool(const ir::Graph& graph, const ir::Node& node) {
  const auto& op = *node.op.as<ops::Pool>();
  if (op.size.size() > 2) return "no kernel for 3-D pooling";
  for (const ops::Slide& slide : slides_of(graph, node)) {
    for (Size index = 0; index < slide.output; ++index) {
      if (taps_on_input(slide, index).size() <= 0)
        return "no kernel for a window that lies wholly in padding";
    }
  }
  return refuse_pooled_types(graph, node, op.function == ops::PoolFunction::max, Shape(op.size).elements());
}

void lower_pool(Lowering& lowering, const Fusion& fusion) {
  const ops::Slides slides = slides_of(lowering.graph, *fusion.node);
  lowering.add_layer(fusion, std::make_shared<PoolLayer>(lowering, fusion, slides));
}

/// The operand as [outer, reduced, inner], if the reduced axes are neighbours.
std::optional<AxisSplit> reduced_split(const ir::Graph& graph, const ir::Node& node) {
  const Shape& shape = graph.type(node.inputs[0]).shape;
  const std::vector<Tensor> constants = graph.constants_of(node);
  const Shape kept = ops::Reduce::kept_shape(shape, ir::Tensors(constants)[1]);
  AxisSplit split{1, 1, 1};
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] != kept[axis] && split.inner > 1) return std::nullopt;
    (shape[axis] != kept[axis] ? split.extent : split.extent > 1 ? split.inner : split.outer) *= shape[axis];
  }
  if (split.extent == 1) std::swap(split.outer, split.inner);
  return split;
}

std::string refuse_reduce(const ir::Graph& graph, const ir::Node& node) {
  const ops::ReduceFunction function = node.op.as<ops::Reduce>()->function;
  if (function == ops::ReduceFunction::product || function == ops::ReduceFunction::min)
    return text("no kernel to reduce by {}", function);
  const std::optional<AxisSplit> split = reduced_split(graph, node);
  if (!split) return "no kernel to reduce axes that are not neighbours";
  return refuse_pooled_types(graph, node, function == ops::ReduceFunction::max, split->extent);
}

void lower_reduce(Lowering& lowering, const Fusion& fusion) {
  const ops::ReduceFunction function = fusion.op<ops::Reduce>().function;
  const bool maximum = function == ops::ReduceFunction::max;
  const AxisSplit split = reduced_split(lowering.graph, *fusion.node).value_or(AxisSplit{});
  const std::int64_t divisor = function == ops::ReduceFunction::mean ? split.extent : 1;
  const Size element = element_size(lowering.graph.type(fusion.output()));
  if (split.inner == 1 && element == 4) {
    return add_row_step(
        lowering, fusion, maximum ? lowering.kernels.max_rows : lowering.kernels.sum_rows, {fusion.input(0)},
        {.rows = split.outer, .columns = split.extent, .parameter = 1 / static_cast<float>(divisor)});
  }
  // The kernel totals each row of taps first, so a square of them loses the least to rounding.
  auto taps = static_cast<Size>(std::sqrt(static_cast<double>(split.extent)));
  while (split.extent % taps != 0) ++taps;
  const Pooler pooler(lowering, fusion, maximum, {});
  const Size line = split.inner * element;
  const bool by_channels = split.outer == 1;
  const Size count = by_channels ? divide_up<Size>(split.inner, 64) : split.outer;
  add_shared_step(
      lowering, fusion, pooler.name(), {fusion.input(0)}, count, split.outer * split.extent * split.inner / 8,
      [=](const Frame& frame, Interval items) {
        const Interval windows = by_channels ? Interval{0, 1} : items;
        const Interval channels =
            by_channels ? Interval{items.first * 64, std::min<Size>(items.end * 64, split.inner)}
                        : Interval{0, split.inner};
        pooler({.input = {frame.input(0) + windows.first * split.extent * line + channels.first * element,
                          split.extent * line},
                .output = {frame.output() + windows.first * line + channels.first * element, line},
                .windows = windows.size(),
                .channels = channels.size(),
                .tap_rows = split.extent / taps,
                .tap_row_stride = taps * line,
                .taps = taps,
                .tap_stride = line},
               divisor);
      });
}

constexpr std::array rules{
    Rule{ops::Pool::name, refuse_pool, lower_pool},
    Rule{ops::Reduce::name, refuse_reduce, lower_reduce},
};

}  // namespace

std::span<const Rule> reduction_rules() { return rules; }

}  // namespace ulna::cpu
