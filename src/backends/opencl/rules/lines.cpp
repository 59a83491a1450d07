// Operators that work along lines of elements: reductions, softmax and normalisation.
#include "backends/opencl/rules/lines.h"

#include <bit>

#include "ops/normalize.h"
#include "ops/reduce.h"
#include "ops/requantize.h"

namespace ulna::opencl {
namespace {

using ops::ReduceFunction;

/// Work-items for each line, until the device is full or they would have little to do.
std::vector<Tile> line_tiles(const Device& device, std::int64_t lines, std::int64_t extent, int width,
                             bool are_dense) {
  const std::int64_t most =
      std::bit_floor(static_cast<std::uint64_t>(std::min<std::int64_t>(device.most_group_size, 256)));
  const std::int64_t plenty = device.compute_units * (device.has_fast_local_memory ? 1024
                                                      : device.is_gpu              ? 64
                                                                                   : 0);
  const std::int64_t vectors = extent / width;
  // A line gets at most one work-item for three elements, and fewer than two for each vector.
  const std::int64_t to_fill = std::min({plenty / lines, extent / 3, 2 * vectors - 1});
  // Work-items that share a dense line read memory together.
  const std::int64_t to_coalesce =
      are_dense && device.has_fast_local_memory ? std::min<std::int64_t>(vectors / 3, 32) : 1;
  const auto best = static_cast<std::int64_t>(std::bit_floor(
      static_cast<std::uint64_t>(std::clamp<std::int64_t>(std::max(to_fill, to_coalesce), 1, most))));
  std::vector<Tile> tiles;
  for (const std::int64_t split : {best, best * 2, best / 2, best * 4, best / 4, std::int64_t{1}}) {
    for (const std::int64_t size :
         {std::min<std::int64_t>(std::max<std::int64_t>(are_dense ? split : 8 * split, 64), most), most,
          std::min<std::int64_t>(32, most), std::min<std::int64_t>(16, most)}) {
      if (split < 1 || split > size) continue;
      const Tile tile{.group_x = static_cast<std::int32_t>(size / split),
                      .split = static_cast<std::int32_t>(split)};
      if (std::ranges::count(tiles, tile) == 0) tiles.push_back(tile);
    }
  }
  return tiles;
}

/// The lines run along the first operand's axes from `first` up to `end`. They must be dense if the kernel
/// takes more than one element at a time.
Step line_step(Lowering& lowering, const ir::Node& node, int first, int end,
               std::vector<std::string_view> templates, const std::function<void(KernelWriter&)>& define,
               int width = 1) {
  const Sizes sizes = lowering.sizes(node.inputs[0]);
  const Size extent = sizes.product(first, end);
  const Size inner = sizes.product(end);
  const Size lines = sizes.product(0, first) * inner;
  templates.insert(templates.begin(), "lines");
  return {
      line_tiles(lowering.device, lines.value, extent.value, width, inner.value == 1),
      [=, &lowering, &node](const Tile& tile) {
        KernelWriter kernel(lowering, node);
        kernel.define_sizes({{"LINES", lines},
                             {"EXTENT", extent / width},
                             {"WIDTH", width},
                             {"INNER", inner},
                             {"SPLIT", tile.split}});
        kernel.define_flags({{"LINES_ARE_DENSE", inner.value == 1},
                             {"QUANTIZED", static_cast<bool>(lowering.type(node.inputs[0]).quantization)}});
        kernel.reader("x", node.inputs[0], {width});
        kernel.writer("y", node.outputs[0], {width});
        define(kernel);
        return std::move(kernel).finish(templates, tile.group_size(), divide_up(lines.value, tile.group_x));
      }};
}

std::string refuse_reduce(const ir::Graph& graph, const ir::Node& node) {
  const TensorType& x = graph.type(node.inputs[0]);
  const ReduceFunction function = node.op.as<ops::Reduce>()->function;
  const bool is_extreme = function == ReduceFunction::max || function == ReduceFunction::min;
  const bool has_kernel =
      is_float(x.dtype) || is_extreme || (x.dtype != DType::boolean && function != ReduceFunction::product);
  return has_kernel ? "" : text("no kernel for the {} of {}", function, x.dtype);
}

/// `prepare` has left the reduced axes next to each other.
Step lower_reduce(Lowering& lowering, const ir::Node& node) {
  const ReduceFunction function = node.op.as<ops::Reduce>()->function;
  const TensorType& x = lowering.type(node.inputs[0]);
  const std::vector<Tensor> constants = lowering.graph.constants_of(node);
  const Shape kept = ops::Reduce::kept_shape(x.shape, ir::Tensors(constants)[1]);
  int first = 0;
  int end = x.shape.rank();
  while (first < end && kept[first] == x.shape[first]) ++first;
  while (end > first && kept[end - 1] == x.shape[end - 1]) --end;
  const Size extent = lowering.sizes(node.inputs[0]).product(first, end);
  return line_step(lowering, node, first, end, {"reduce"}, [=, &lowering, &node, &x](KernelWriter& kernel) {
    const bool reals = is_float(x.dtype);
    kernel.define("SUM", reals ? "float" : "long");
    kernel.define("STORED", reals ? "float" : memory_type(x.dtype));
    kernel.define_flags({{"MEAN", function == ReduceFunction::mean}});
    const auto [combine, identity] = [&]() -> std::pair<std::string_view, std::string_view> {
      switch (function) {
        case ReduceFunction::max: return {"GREATER", reals ? "-INFINITY" : "LONG_MIN"};
        case ReduceFunction::min: return {"LESSER", reals ? "INFINITY" : "LONG_MAX"};
        case ReduceFunction::product: return {"TIMES", "1"};
        default: return {"PLUS", "0"};
      }
    }();
    kernel.define("COMBINE", combine);
    kernel.define("IDENTITY", identity);
    if (!x.quantization) return;
    const Size divisor = function == ReduceFunction::mean ? extent : 1;
    kernel.define("MULTIPLIER",
                  kernel.real(ops::mean_multiplier(x, lowering.type(node.outputs[0]), divisor.value),
                              divisor.is_open()));
  });
}

Step lower_arg_extreme(Lowering& lowering, const ir::Node& node) {
  const auto& op = *node.op.as<ops::ArgExtreme>();
  const TensorType& x = lowering.type(node.inputs[0]);
  const int axis = resolve_axis(op.axis, x.shape.rank());
  return line_step(lowering, node, axis, axis + 1, {"arg_extreme"}, [&op, &x](KernelWriter& kernel) {
    kernel.define("OPERAND", scalar_type(x.dtype));
    kernel.define("BEATS", op.greatest ? ">" : "<");
    kernel.define_flags({{"LAST_OF_TIES", op.last_of_ties}});
  });
}

std::string refuse_softmax(const ir::Graph& graph, const ir::Node& node) {
  return graph.type(node.inputs[0]).quantization && node.op.as<ops::Softmax>()->logarithm
             ? "no kernel for a quantized log-softmax"
             : "";
}

Step lower_softmax(Lowering& lowering, const ir::Node& node) {
  const auto& op = *node.op.as<ops::Softmax>();
  const TensorType& x = lowering.type(node.inputs[0]);
  const int axis = resolve_axis(op.axis, x.shape.rank());
  if (x.quantization)
    return line_step(lowering, node, axis, axis + 1, {"softmax_multiplier", "quantized_softmax"},
                     [&lowering, &node, &op, &x](KernelWriter& kernel) {
                       define_quantized_softmax(kernel, lowering, ops::Encoding::of(x), op.beta,
                                                ops::Encoding::of(lowering.type(node.outputs[0])));
                     });
  return line_step(lowering, node, axis, axis + 1, {"softmax"}, [&op](KernelWriter& kernel) {
    kernel.define("BETA", literal(op.beta));
    kernel.define_flags({{"LOGARITHM", op.logarithm}});
  });
}

Step lower_normalize(Lowering& lowering, const ir::Node& node) {
  const auto& op = *node.op.as<ops::Normalize>();
  const int rank = lowering.type(node.inputs[0]).shape.rank();
  const int first = rank - static_cast<int>(op.axes);
  const std::int64_t extent = lowering.sizes(node.inputs[0]).product(first).value;
  const int width = extent % 8 == 0 ? 8 : extent % 4 == 0 ? 4 : 1;
  return line_step(
      lowering, node, first, rank, {"normalize"},
      [&node, &op, width](KernelWriter& kernel) {
        kernel.define("EPSILON", literal(op.epsilon));
        kernel.define_flags({{"CENTRE", op.centre},
                             {"HAS_SCALE", operand(node, 1) != ir::none},
                             {"HAS_BIAS", operand(node, 2) != ir::none}});
        kernel.reader("scale", operand(node, 1), {width});
        kernel.reader("bias", operand(node, 2), {width});
      },
      width);
}

std::int64_t in_three_passes(const ir::Graph&, const ir::Node&) { return 3; }

}  // namespace

void define_quantized_softmax(KernelWriter& kernel, Lowering& lowering, const ops::Encoding& x, float beta,
                              const ops::Encoding& result) {
  const double scale = static_cast<double>(beta) * x.quantization.scale();
  const TensorType type{DType::i32, {std::int64_t{1} << bits_of(x.dtype)}};
  const auto tabulate = [&] {
    Ints weights(type.shape[0]);
    for (std::int64_t distance = 0; distance < type.shape[0]; ++distance)
      weights[distance] = ops::softmax_weight(distance, scale);
    return make_tensor(type, weights);
  };
  kernel.reader("weights",
                {lowering.shared({}, text("softmax weights for {}", scale), type, tabulate), type.dtype});
  int exponent = 0;
  const float fraction = std::frexp(result.quantization.scale(), &exponent);
  constexpr int digits = std::numeric_limits<float>::digits;
  kernel.define_sizes({{"SCALE_DIGITS", static_cast<std::int64_t>(std::ldexp(fraction, digits))},
                       {"SCALE_EXPONENT", exponent - digits}});
}

std::span<const Rule> line_rules() {
  static constexpr std::array rules{
      Rule{.op = ops::Reduce::name, .refuse = refuse_reduce, .lower = lower_reduce},
      Rule{.op = ops::ArgExtreme::name, .lower = lower_arg_extreme},
      Rule{.op = ops::Softmax::name,
           .refuse = refuse_softmax,
           .lower = lower_softmax,
           .rereads = in_three_passes},
      Rule{.op = ops::Normalize::name, .lower = lower_normalize, .rereads = in_three_passes},
  };
  return rules;
}

}  // namespace ulna::opencl
