// Copies runs of elements from places that are data.
#include "ops/gather.h"

#include <cstring>

#include "backends/cpu/steps/rules.h"

namespace ulna::cpu {
namespace {

template <typename T>
std::string refuse_gather(const ir::Graph& graph, const ir::Node& node) {
  const TensorType& x = graph.type(node.inputs[0]);
  if (node.op.as<T>()->batch_axes != 0) return "no kernel for Gather with batch axes";
  // Flipping would copy a whole embedding table, to read a few rows of it.
  if (x.quantization && graph.value(node.inputs[0]).constant)
    return "no kernel for Gather from a quantized constant";
  const DType indices = graph.type(node.inputs[1]).dtype;
  return indices == DType::i32 || indices == DType::i64
             ? ""
             : text("no kernel for Gather with {} indices", indices);
}

/// A gather of one fixed index is a view, which is how exporters spell an unbinding.
bool try_lower_as_view(Lowering& lowering, const Fusion& fusion) {
  const Tensor indices = lowering.constant(fusion.input(1));
  if (!indices || indices.shape().rank() > 0) return false;
  const Shape& shape = lowering.shape(fusion.input(0));
  const int axis = resolve_axis(fusion.op<ops::Gather>().axis, shape.rank());
  Strided x = lowering.strided(fusion.input(0));
  x.view.offset +=
      ops::checked_index(read<std::int64_t>(indices).front(), shape[axis]) * x.view.strides[axis];
  std::shift_left(x.view.strides.begin() + axis, x.view.strides.end(), 1);
  lowering.add_view(fusion, x);
  return true;
}

/// Each tuple of indices is a position along the axes of x from `first_axis` up to `end_axis`.
void add_gather(Lowering& lowering, const Fusion& fusion, int first_axis, int end_axis, Size tuples) {
  const Shape& shape = lowering.shape(fusion.input(0));
  const Shape indexed = sub_shape(shape, first_axis, end_axis);
  const Size outer = sub_shape(shape, 0, first_axis).elements();
  const Size size = sub_shape(shape, end_axis, shape.rank()).elements() *
                    element_size(lowering.graph.type(fusion.output()));
  const bool wide = lowering.graph.type(fusion.input(1)).dtype == DType::i64;
  auto run = [=, &copy = lowering.kernels.copy,
              outer_stride = indexed.elements() * size](const Frame& frame) {
    const std::byte* indices = frame.input(1);
    const auto next = [&](auto index) -> std::int64_t {
      std::memcpy(&index, std::exchange(indices, indices + sizeof index), sizeof index);
      return index;
    };
    for (Size tuple = 0; tuple < tuples; ++tuple) {
      Size position = 0;
      for (const std::int64_t extent : indexed)
        position = position * extent +
                   ops::checked_index(wide ? next(std::int64_t{}) : next(std::int32_t{}), extent);
      copy({.input = {frame.input(0) + position * size, outer_stride},
            .output = {frame.output() + tuple * size, tuples * size},
            .rows = outer,
            .columns = size});
    }
  };
  backend::StepInfo info = lowering.describe(fusion, "gather");
  info.bytes = 2 * outer * tuples * size;
  lowering.add_step(
      std::move(info),
      {{fusion.input(0), fusion.input(1)}, {fusion.output()}, [run, node = *fusion.node](const Frame& frame) {
         try {
           run(frame);
         } catch (const Error& error) {
           throw in_context(node.label(), error);
         }
       }});
}

void lower_gather(Lowering& lowering, const Fusion& fusion) {
  if (try_lower_as_view(lowering, fusion)) return;
  const int axis = resolve_axis(fusion.op<ops::Gather>().axis, lowering.shape(fusion.input(0)).rank());
  add_gather(lowering, fusion, axis, axis + 1, lowering.shape(fusion.input(1)).elements());
}

void lower_gather_nd(Lowering& lowering, const Fusion& fusion) {
  const Shape& indices = lowering.shape(fusion.input(1));
  add_gather(lowering, fusion, 0, static_cast<int>(indices[-1]),
             sub_shape(indices, 0, indices.rank() - 1).elements());
}

constexpr std::array rules{
    Rule{ops::Gather::name, refuse_gather<ops::Gather>, lower_gather},
    Rule{ops::GatherND::name, refuse_gather<ops::GatherND>, lower_gather_nd},
};

}  // namespace

std::span<const Rule> gather_rules() { return rules; }

}  // namespace ulna::cpu
