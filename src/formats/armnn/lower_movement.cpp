// Layers that move elements, or make them up.

#include "formats/armnn/functions.h"
#include "formats/armnn/operation.h"
#include "ops/batch_blocks.h"
#include "ops/gather.h"
#include "ops/rearrange.h"
#include "ops/reshape.h"

namespace ulna::arm {
namespace {

constexpr std::int64_t unbounded = ops::Slice::unbounded;

Refs inputs_as_output(const Operation& op) {
  Refs pieces;
  for (const Ref x : op.inputs) pieces.push_back(ops::recode(x, op.encoding()));
  require(!pieces.empty(), "it has no inputs");
  return pieces;
}

struct Piece {
  const std::uint32_t* origin;
  Ref value;
};

/// Joins pieces that are sorted by origin, and whose origins agree before `axis`.
Ref assemble(std::span<const Piece> pieces, int axis, int rank) {
  if (axis == rank) {
    require_supported(pieces.size() == 1, "views that overlap");
    return pieces[0].value;
  }
  Refs slabs;
  for (std::int64_t offset = 0; !pieces.empty();) {
    require_supported(pieces[0].origin[axis] == offset,
                      "views that overlap, leave a gap or form no grid along axis {}", axis);
    const auto starts_later = [&](const Piece& piece) { return piece.origin[axis] != offset; };
    const auto count = std::ranges::find_if(pieces, starts_later) - pieces.begin();
    offset += slabs.emplace_back(assemble(pieces.first(count), axis + 1, rank)).shape()[axis];
    pieces = pieces.subspan(count);
  }
  return slabs.size() == 1 ? slabs[0] : ops::concat(slabs, axis);
}

Refs concat(const Operation& op) {
  const auto& d = op.descriptor<OriginsDescriptor>();
  const int rank = static_cast<int>(d.GetNumDimensions());
  std::vector<Piece> pieces;
  for (const Ref x : inputs_as_output(op)) {
    require(x.rank() == rank, "its views have {} dimensions, but an input is {}", rank, x.shape());
    pieces.push_back({d.GetViewOrigin(pieces.size()), x});
  }
  std::ranges::sort(pieces, [&](const Piece& a, const Piece& b) {
    return std::lexicographical_compare(a.origin, a.origin + rank, b.origin, b.origin + rank);
  });
  return {assemble(pieces, 0, rank)};
}

Ref box(const Operation& op, std::span<const unsigned> begin, std::span<const unsigned> size) {
  const Shape& shape = op.input().shape();
  require(std::ssize(begin) == shape.rank() && size.size() == begin.size(),
          "a box of {} at {} does not suit {}", size, begin, shape);
  Ints end;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    end.push_back(std::int64_t{begin[axis]} + size[axis]);
    require(shape[axis] == any || end.back() <= shape[axis], "a box of {} at {} lies outside {}", size, begin,
            shape);
  }
  return emit(ops::Slice{}, {op.input(), op.list(begin), op.list(end)});
}

Refs slice(const Operation& op) {
  const auto& d = op.descriptor<SliceDescriptor>();
  return {box(op, d.m_Begin, d.m_Size)};
}

Refs splitter(const Operation& op) {
  const auto& d = op.descriptor<ViewsDescriptor>();
  Refs views;
  for (std::uint32_t i = 0; i < d.GetNumViews(); ++i)
    views.push_back(
        box(op, {d.GetViewOrigin(i), d.GetNumDimensions()}, {d.GetViewSizes(i), d.GetNumDimensions()}));
  return views;
}

Refs strided_slice(const Operation& op) {
  const auto& d = op.descriptor<StridedSliceDescriptor>();
  const std::size_t count = d.m_Begin.size();
  require(count < 32 && d.m_End.size() == count && d.m_Stride.size() == count,
          "begin {}, end {} and stride {} differ in length", d.m_Begin, d.m_End, d.m_Stride);
  Ref x = op.input();
  std::int64_t axis = 0;
  for (std::size_t entry = 0; entry < count; ++entry) {
    const auto has = [&](std::int32_t mask) { return (mask >> entry & 1) != 0; };
    const std::int64_t step = d.m_Stride[entry];
    const std::int64_t begin = has(d.m_BeginMask) ? (step < 0 ? -1 : 0) : d.m_Begin[entry];
    if (has(d.m_EllipsisMask)) {
      const std::int64_t first = std::exchange(axis, x.rank());
      for (std::size_t later = entry + 1; later < count; ++later) axis -= ~d.m_NewAxisMask >> later & 1;
      require(axis >= first, "begin {} has too many entries for {}", d.m_Begin, op.input().shape());
    } else if (has(d.m_NewAxisMask)) {
      x = ops::unsqueeze(x, {axis++});
    } else if (has(d.m_ShrinkAxisMask)) {
      x = ops::squeeze(ops::slice(x, axis, begin, begin == -1 ? unbounded : begin + 1), {axis});
    } else {
      x = ops::slice(x, axis++, begin,
                     has(d.m_EndMask) ? (step < 0 ? -unbounded : unbounded) : d.m_End[entry], step);
    }
  }
  return {x};
}

Refs reverse(const Operation& op) {
  const Ref x = op.input();
  const std::int64_t count = op.input(1).shape().elements();
  require(count >= 0 && count <= x.rank(), "{} are not axes of {}", op.input(1).type(), x.shape());
  const Ref back = op.list(Ints(count, -1));
  const Ref y = emit(ops::Slice{},
                     {x, back, op.list(Ints(count, -unbounded)), ops::reshape(op.input(1), {count}), back});
  return {x.shape().is_static() ? ops::reshape_to(y, x.shape()) : y};
}

Refs pad(const Operation& op) {
  const auto& d = op.descriptor<PadDescriptor>();
  Ints amounts;
  for (const auto& [before, after] : d.m_PadList) amounts.push_back(before);
  for (const auto& [before, after] : d.m_PadList) amounts.push_back(after);
  // Of a quantized tensor, the value is the stored integer.
  const Tensor value = make_tensor(ops::with_shape(op.input(), {}), std::vector{d.m_PadValue});
  return {emit(ops::Pad{padding_modes().lowered(d.m_PaddingMode)},
               {op.input(), op.list(amounts), op.graph.constant(value)})};
}

Refs permute(const Operation& op) {
  const PermutationVector& goes_to = op.descriptor<PermuteDescriptor>().m_DimMappings;
  Ints comes_from(goes_to.GetSize());
  for (unsigned axis = 0; axis < goes_to.GetSize(); ++axis) comes_from[goes_to[axis]] = axis;
  return {ops::transpose(op.input(), comes_from)};
}

Refs transpose(const Operation& op) {
  const PermutationVector& order = op.descriptor<TransposeDescriptor>().m_DimMappings;
  return {ops::transpose(op.input(), Ints(order.begin(), order.end()))};
}

Refs reshape(const Operation& op) {
  // A file cannot tell a scalar from a shape that was never set.
  const Shape target = shape_of(op.descriptor<ReshapeDescriptor>().m_TargetShape);
  return {ops::reshape_to(op.input(), target.has_rank() ? target : Shape())};
}

Refs channel_shuffle(const Operation& op) {
  const auto& d = op.descriptor<ChannelShuffleDescriptor>();
  const Shape& shape = op.input().shape();
  require_supported(shape.is_static(), "an input of open shape {}", shape);
  const auto [outer, channels, inner] = split_at(shape, d.m_Axis);
  require(d.m_NumGroups > 0 && channels % d.m_NumGroups == 0, "{} channels cannot form {} groups", channels,
          d.m_NumGroups);
  const Ref groups = ops::reshape(op.input(), {outer, d.m_NumGroups, channels / d.m_NumGroups, inner});
  return {ops::reshape_to(ops::transpose(groups, {0, 2, 1, 3}), shape)};
}

template <typename Op>
Refs move_blocks(const Operation& op) {
  const auto& d = op.descriptor<SpaceToDepthDescriptor>();
  return channels_last(op.input(), d.m_DataLayout, [&](Ref x) { return emit(Op{d.m_BlockSize}, {x}); });
}

Refs move_batches(const Operation& op, const ir::Op& move, const auto& d, const Pairs& pairs) {
  Ints amounts;
  for (const auto& [before, after] : pairs) amounts.insert(amounts.end(), {before, after});
  return channels_last(op.input(), d.m_DataLayout,
                       [&](Ref x) { return emit(move, {x, op.list(d.m_BlockShape), op.list(amounts)}); });
}

Refs space_to_batch(const Operation& op) {
  const auto& d = op.descriptor<SpaceToBatchNdDescriptor>();
  return move_batches(op, ops::SpaceToBatch{}, d, d.m_PadList);
}

Refs batch_to_space(const Operation& op) {
  const auto& d = op.descriptor<BatchToSpaceNdDescriptor>();
  return move_batches(op, ops::BatchToSpace{}, d, d.m_Crops);
}

/// The output, with `value` everywhere. As in Arm NN, a declared shape counts rather than the first input.
Ref filled(const Operation& op, const ops::Encoding& encoding, double value) {
  const Tensor scalar(encoding.with_shape({}));
  write_real(scalar, {value});
  const Shape shape = op.declared().shape;
  return ops::broadcast_to(op.graph.constant(scalar), shape.is_static() ? op.list(shape) : op.input());
}

Refs fill(const Operation& op) {
  return {filled(op, op.layer.outputs[0] ? op.encoding() : ops::Encoding{},
                 op.descriptor<FillDescriptor>().m_Value)};
}

Refs scatter(const Operation& op) {
  const auto& d = op.descriptor<ScatterNdDescriptor>();
  require_supported(!d.m_AxisEnabled, "scattering along an axis, which Arm NN never defined");
  const auto widened = [](Ref x) { return x.quantization() ? real(x) : x; };
  const Ref indices = op.input(1);
  Ref updates = widened(op.input(2));
  const Ref base = d.m_InputEnabled ? widened(op.input()) : filled(op, {updates.dtype()}, 0);
  if (d.m_Function != ScatterNdFunction::Update) {
    using enum ScatterNdFunction;
    using enum ops::BinaryFunction;
    const Correspondence<ScatterNdFunction, ops::BinaryFunction> functions{
        {Add, add}, {Sub, subtract}, {Max, maximum}, {Min, minimum}, {Mul, multiply}};
    // Repeated indices do not accumulate: each meets the original, and the last one wins.
    updates = ops::binary(functions.lowered(d.m_Function), emit(ops::GatherND{}, {base, indices}), updates);
  }
  return {emit(ops::ScatterND{}, {base, indices, updates})};
}

Refs broadcast_to(const Operation& op) {
  return {ops::broadcast_to(op.input(),
                            op.list(shape_of(op.descriptor<BroadcastToDescriptor>().m_BroadcastToShape)))};
}

Refs constant(const Operation& op) {
  // The slot may give the bytes another shape or scale.
  const Ref held = op.held(0);
  const TensorType type = op.layer.outputs[0] ? op.declared() : held.type();
  require(type.dtype == held.dtype(), "it holds {}, but its output is declared as {}", held.type(), type);
  return {type.shape.is_static() ? op.graph.constant(held.constant().view_as(type)) : held};
}

Refs gather(const Operation& op) {
  return {emit(ops::Gather{op.descriptor<GatherDescriptor>().m_Axis}, op.inputs)};
}

Refs rank(const Operation& op) {
  return {op.graph.constant(Tensor({}, std::vector<std::int32_t>{std::max(op.input().rank(), 1)}))};
}

Refs stack(const Operation& op) {
  return {ops::stack(inputs_as_output(op), op.descriptor<StackDescriptor>().m_Axis)};
}

Refs tile(const Operation& op) {
  return {emit(ops::Tile{}, {op.input(), op.list(op.descriptor<TileDescriptor>().m_Multiples)})};
}

}  // namespace

std::vector<Lowering> movement_lowerings() {
  constexpr bool copies_bytes = true;
  return {
      {LayerType::BatchToSpaceNd, batch_to_space},
      {LayerType::BroadcastTo, broadcast_to},
      {LayerType::ChannelShuffle, channel_shuffle},
      {LayerType::Concat, concat},
      {LayerType::Constant, constant, copies_bytes},
      {LayerType::DepthToSpace, move_blocks<ops::DepthToSpace>, copies_bytes},
      {LayerType::Fill, fill},
      {LayerType::Gather, gather},
      {LayerType::GatherNd, [](const Operation& op) { return Refs{emit(ops::GatherND{}, op.inputs)}; }},
      {LayerType::Pad, pad, copies_bytes},
      {LayerType::Permute, permute, copies_bytes},
      {LayerType::Rank, rank},
      {LayerType::Reshape, reshape, copies_bytes},
      {LayerType::ReverseV2, reverse},
      {LayerType::ScatterNd, scatter},
      {LayerType::Shape,
       [](const Operation& op) { return Refs{ops::cast(ops::shape_of(op.input()), DType::i32)}; }},
      {LayerType::Slice, slice, copies_bytes},
      {LayerType::SpaceToBatchNd, space_to_batch},
      {LayerType::SpaceToDepth, move_blocks<ops::SpaceToDepth>},
      {LayerType::Splitter, splitter},
      {LayerType::Stack, stack},
      {LayerType::StridedSlice, strided_slice, copies_bytes},
      {LayerType::Tile, tile},
      {LayerType::Transpose, transpose, copies_bytes},
  };
}

}  // namespace ulna::arm
