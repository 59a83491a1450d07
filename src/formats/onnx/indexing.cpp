#include "formats/onnx/formulas.h"
#include "ops/gather.h"
#include "ops/generate.h"
#include "ops/search.h"
#include "ops/write_cache.h"

namespace ulna::onnx {
namespace {

Results gather_node(Node& node) {
  const std::int64_t axis = node.axis(0);
  const Ref x = node.in[0];
  // One dimension of a shape may be known though others are open.
  const auto* shape = ir::made_by<ShapeOf>(x);
  const Ref index = node.in[1];
  if (shape != nullptr && index.scalar() && shape->first == 0 && shape->last >= Shape::max_rank &&
      axis == 0 && x.shape().is_static()) {
    const Ref dim = dimension(x.operand(0), checked_index(index.integers()->front(), x.shape()[0]));
    return reshape_to(dim, index.shape());
  }
  return gather(x, index, axis);
}

Update update_of(Node& node) {
  using enum Update;
  return node.choice<Update>(
      "reduction", {{"none", replace}, {"add", add}, {"mul", multiply}, {"min", minimum}, {"max", maximum}});
}

Results scatter_elements(Node& node) {
  return node.graph.add_all(ScatterElements{node.axis(0), update_of(node)}, node.in);
}

Results tensor_scatter(Node& node) {
  const Ref cache = node.in[0];
  const Ref update = node.in[1];
  const std::int64_t axis = node.axis(-2);
  const Ref starts = node.in[2] ? node.in[2] : broadcast_to(node.constant({0}), dimension(cache, 0));
  if (!node.choice<bool>("mode", {{"linear", false}, {"circular", true}}))
    return emit(WriteCache{axis}, {cache, update, starts});
  const Ref positions = binary(
      BinaryFunction::floor_modulo,
      lay_along(iota(dimension(update, axis)), axis, cache.rank()) + lay_along(starts, 0, cache.rank()),
      dimension(cache, axis));
  return emit(ScatterElements{axis}, {cache, broadcast_to(positions, shape_of(update)), update});
}

/// The first input, which is flattened unless the node names an axis.
Ref along_axis_or_flat(Node& node) { return node.has("axis") ? node.in[0] : reshape(node.in[0], {-1}); }

Results compress(Node& node) {
  return gather(along_axis_or_flat(node), squeeze(non_zero(node.in[1]), {1}), node.axis(0));
}

Results unique_node(Node& node) {
  return unique(along_axis_or_flat(node), {node.axis(0), node.flag("sorted", true)});
}

Results top_k(Node& node) {
  node.ignore({"sorted"});  // A sorted result suits either value.
  return node.graph.add_all(TopK{node.axis(-1), node.flag("largest", true)},
                            Refs{node.in[0], node.list("k", 1)});
}

Results suppress(Node& node) {
  return non_max_suppression({node.in[0], node.in[1], node.in[2] ? node.in[2] : node.constant({0}),
                              node.in[3] ? node.in[3] : node.constant(DType::f32, 0), node.in[4]},
                             {node.flag("center_point_box")});
}

}  // namespace

Converters indexing_converters() {
  return {
      {"Compress", compress},
      {"Gather", gather_node},
      {"GatherElements",
       [](Node& node) -> Results { return node.graph.add_all(GatherElements{node.axis(0)}, node.in); }},
      {"GatherND",
       [](Node& node) -> Results {
         return node.graph.add_all(GatherND{node.integer("batch_dims", 0)}, node.in);
       }},
      {"NonMaxSuppression", suppress},
      {"NonZero", [](Node& node) -> Results { return transpose(non_zero(node.in[0]), {1, 0}); }},
      {"Scatter", scatter_elements},
      {"ScatterElements", scatter_elements},
      {"ScatterND",
       [](Node& node) -> Results { return node.graph.add_all(ScatterND{update_of(node)}, node.in); }},
      {"TensorScatter", tensor_scatter},
      {"TopK", top_k},
      {"Unique", unique_node},
  };
}

}  // namespace ulna::onnx
