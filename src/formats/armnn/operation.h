// One layer as it is lowered: what the functions of the lower_*.cpp files are given.
#pragma once

#include "formats/armnn/network.h"
#include "ops/convert.h"
#include "ops/view.h"

namespace ulna::arm {

using ir::Ref;
using ir::Refs;

struct Operation {
  const Layer& layer;
  ir::Graph& graph;
  Refs inputs;
  /// Of each input.
  std::vector<const TensorInfo*> infos;

  template <typename Descriptor>
  const Descriptor& descriptor() const {
    return layer.as<Descriptor>();
  }
  Ref input(std::size_t slot = 0) const { return ir::Inputs(inputs)[slot]; }
  bool holds(std::size_t position) const { return position < layer.held.size() && layer.held[position]; }
  Ref held(std::size_t position) const {
    require(holds(position), "its constant {} is missing", position);
    return graph.constant(tensor_of(*layer.held[position]));
  }
  Ref list(const auto& numbers) const {
    return ops::integer_list(graph, Ints(numbers.begin(), numbers.end()));
  }

  /// What the first output slot declares; without that, an open shape and the encoding of the first input.
  TensorType declared() const {
    return layer.outputs.at(0) ? type_of(*layer.outputs[0]) : ops::with_shape(input(), Shape::unranked());
  }
  ops::Encoding encoding() const { return ops::Encoding::of(declared()); }
  /// The declared encoding, unless the first input has it.
  std::optional<ops::Encoding> result() const {
    return encoding() == ops::Encoding::of(input().type()) ? std::nullopt : std::optional(encoding());
  }
};

/// What a layer becomes. Real results are then stored as its output slots say.
struct Lowering {
  LayerType type;
  Refs (*lower)(const Operation& op);
  /// The layer copies bytes, so an output with another scale means other real numbers.
  bool copies_bytes = false;
};

std::vector<Lowering> arithmetic_lowerings();
std::vector<Lowering> movement_lowerings();
std::vector<Lowering> product_lowerings();

inline Ref real(Ref x) { return ops::recode(x, {DType::f32}); }

inline bool is_channels_first(DataLayout layout) {
  return layout == DataLayout::NCHW || layout == DataLayout::NCDHW;
}
Ref move_axis(Ref x, std::int64_t from, std::int64_t to);
/// Applies `function`, which is for channels last, to `x` in `layout`.
Refs channels_last(Ref x, DataLayout layout, FunctionRef<Ref(Ref)> function);

}  // namespace ulna::arm
