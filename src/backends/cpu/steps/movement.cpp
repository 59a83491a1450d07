// Operators that move elements of any type without looking at them.
#include "backends/cpu/steps/rules.h"
#include "backends/cpu/steps/strided_copy.h"
#include "ops/assemble.h"
#include "ops/reshape.h"
#include "ops/view.h"

namespace ulna::cpu {
namespace {

ops::View dense(const Shape& shape) { return {.strides = strides_of(shape)}; }
Size element_of(const Lowering& lowering, const Fusion& fusion) {
  return element_size(lowering.graph.type(fusion.output()));
}

/// The strides with which `shape` reads the same elements in the same order, if there are any.
std::optional<PerAxis> reshaped_strides(const Shape& from, const PerAxis& strides, const Shape& shape) {
  PerAxis result{};
  // From the innermost axis outwards: a run of evenly spaced elements that new axes have not yet taken.
  Size run = 1;
  Size stride = 1;
  int next = from.rank() - 1;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    for (; run % shape[axis] != 0; run *= from[next--]) {
      if (run == 1) stride = strides[next];
      if (from[next] > 1 && strides[next] != stride * run) return std::nullopt;
    }
    result[axis] = stride;
    stride *= shape[axis];
    run /= shape[axis];
  }
  return result;
}

void lower_reshape(Lowering& lowering, const Fusion& fusion) {
  const Shape& shape = lowering.shape(fusion.output());
  const Strided x = lowering.strided(fusion.input(0));
  const std::optional<PerAxis> strides =
      reshaped_strides(lowering.shape(fusion.input(0)), x.view.strides, shape);
  lowering.add_view(
      fusion, strides ? Strided{x.base, {x.view.offset, *strides}} : Strided{fusion.input(0), dense(shape)});
}

template <typename T>
void lower_view(Lowering& lowering, const Fusion& fusion) {
  const Strided x = lowering.strided(fusion.input(0));
  lowering.add_view(fusion, {x.base, fusion.op<T>().view(x.view, lowering.shape(fusion.input(0)),
                                                         lowering.shape(fusion.output()),
                                                         lowering.graph.constants_of(*fusion.node))});
}

/// A step of copies into one output, each from the input at its own position.
void add_copies(Lowering& lowering, const Fusion& fusion, std::string kernel, std::vector<ir::ValueId> inputs,
                std::vector<StridedCopy> copies) {
  lowering.add_step(lowering.describe(fusion, std::move(kernel)),
                    {std::move(inputs), {fusion.output()}, [copies = std::move(copies)](const Frame& frame) {
                       for (std::size_t i = 0; i < copies.size(); ++i)
                         copies[i](frame.input(i), frame.output());
                     }});
}

void lower_concat(Lowering& lowering, const Fusion& fusion) {
  const Shape& shape = lowering.shape(fusion.output());
  const int axis = resolve_axis(fusion.op<ops::Concat>().axis, shape.rank());
  ops::View place = dense(shape);
  std::vector<ir::ValueId> inputs;
  std::vector<StridedCopy> copies;
  for (const ir::ValueId input : fusion.node->inputs) {
    const Shape& piece = lowering.shape(input);
    if (piece[axis] == 0) continue;
    const Strided elements = lowering.strided(input);
    inputs.push_back(elements.base);
    copies.emplace_back(lowering, piece, element_of(lowering, fusion), elements.view, place);
    place.offset += piece[axis] * place.strides[axis];
  }
  add_copies(lowering, fusion, "concat", std::move(inputs), std::move(copies));
}

/// A run of the output along one axis whose sources are evenly spaced, or are all the padding value.
struct PadRun {
  Size first = 0;
  Size count = 0;
  std::optional<Size> source;
  Size step = 0;
};

std::vector<PadRun> pad_runs(const ops::Pad& op, Size extent, Size before, Size padded) {
  std::vector<PadRun> runs;
  for (Size index = 0; index < padded;) {
    const std::optional<Size> source = op.source_index(index - before, extent);
    PadRun run{index, 1, source};
    if (source == index - before) {
      run = {index, std::min(extent - *source, padded - index), source, 1};
    } else {
      const auto next = [&] { return op.source_index(index + run.count - before, extent); };
      if (source) run.step = next().value_or(0) - *source;
      const auto expected = [&] {
        return source ? std::optional(*source + run.count * run.step) : std::nullopt;
      };
      while (index + run.count < padded && index + run.count != before && next() == expected()) ++run.count;
    }
    runs.push_back(run);
    index += run.count;
  }
  return runs;
}

std::string refuse_pad(const ir::Graph& graph, const ir::Node& node) {
  // Each combination of runs is one copy, and a mirror that repeats has many runs.
  const Shape& from = graph.type(node.inputs[0]).shape;
  const Shape& to = graph.type(node.outputs[0]).shape;
  const bool repeats = !std::ranges::equal(
      from, to, [](std::int64_t extent, std::int64_t padded) { return padded <= 4 * extent + 8; });
  return node.op.as<ops::Pad>()->mode != ops::PadMode::constant && repeats
             ? "no kernel for padding that repeats the input"
             : "";
}

void lower_pad(Lowering& lowering, const Fusion& fusion) {
  const TensorType x = lowering.type(fusion.input(0));
  const Shape& shape = lowering.shape(fusion.output());
  const PerAxis before = ops::Pad::amounts(shape.rank(), lowering.graph.constants_of(*fusion.node)).before;
  ir::ValueId value = fusion.input(2);
  if (value == ir::none) {
    const Tensor zero = ops::Pad::fill_value(x, {});
    value = lowering.add_constant({zero.owner(), zero.bytes().data()});
  }
  std::vector<ir::ValueId> inputs;
  std::vector<StridedCopy> copies;
  // Splits the output into boxes, axis by axis, and stops splitting a box once it is all padding value.
  const auto split = [&](const auto& again, int axis, Shape box, ops::View from, ops::View to,
                         bool is_value) -> void {
    if (axis == shape.rank() || is_value) {
      inputs.push_back(is_value ? value : fusion.input(0));
      copies.emplace_back(lowering, box, element_size(x), is_value ? ops::View{} : from, to);
      return;
    }
    for (const PadRun& run : pad_runs(fusion.op<ops::Pad>(), x.shape[axis], before[axis], shape[axis])) {
      ops::View source = from;
      ops::View target = to;
      box[axis] = run.count;
      source.offset += run.source.value_or(0) * from.strides[axis];
      source.strides[axis] *= run.step;
      target.offset += run.first * to.strides[axis];
      again(again, axis + 1, box, source, target, !run.source);
    }
  };
  split(split, 0, shape, dense(x.shape), dense(shape), false);
  add_copies(lowering, fusion, "pad", std::move(inputs), std::move(copies));
}

constexpr std::array rules{
    Rule{ops::Reshape::name, never_refuse, lower_reshape},
    Rule{ops::Transpose::name, never_refuse, lower_view<ops::Transpose>},
    Rule{ops::Slice::name, never_refuse, lower_view<ops::Slice>},
    Rule{ops::Broadcast::name, never_refuse, lower_view<ops::Broadcast>},
    Rule{ops::Concat::name, never_refuse, lower_concat},
    Rule{ops::Pad::name, refuse_pad, lower_pad},
};

}  // namespace

std::span<const Rule> movement_rules() { return rules; }

}  // namespace ulna::cpu
