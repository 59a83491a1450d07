// ONNX Runtime's operators on weights that are quantized in blocks.
#include "ops/blocks.h"

#include "core/arithmetic.h"
#include "formats/onnx/formulas.h"
#include "formats/onnx/quantized.h"
#include "ops/gather.h"
#include "ops/generate.h"

namespace ulna::onnx {
namespace {

/// The constant behind an operand, as a matrix of so many rows. Tied embeddings reach one of their two users
/// through a Reshape, which is too large to have been folded.
Ref as_matrix(Ref x, std::int64_t rows) {
  if (!x) return x;
  while (ir::made_by<Reshape>(x) != nullptr && x.shape().is_static()) x = x.operand(0);
  require_supported(x.is_constant(), "weights that are not constant");
  require(rows > 0 && x.shape().elements() % rows == 0, "{} does not have {} rows", x.shape(), rows);
  return reshape(x, {rows, x.shape().elements() / rows});
}

std::int64_t bits_of_codes(Node& node) {
  const std::int64_t bits = node.integer("bits", 4);
  if (bits != 2 && bits != 4 && bits != 8) throw Refusal("bits = {}", bits);
  return bits;
}

Results blocked_matmul(Node& node) {
  constexpr std::int64_t eight_bit_accuracy = 4;
  node.without({4});
  node.only("weight_prepacked", 0);
  const BlockMatMul op{{bits_of_codes(node), node.integer("block_size"), node.integer("K")},
                       node.integer("accuracy_level", 0) == eight_bit_accuracy};
  const std::int64_t rows = node.integer("N");
  return emit(op, {node.in[0], as_matrix(node.in[1], rows), as_matrix(node.in[2], rows),
                   as_matrix(node.in[3], rows), node.in[5]});
}

/// A gather in which an index that is out of range gives zeros.
Ref gather_or_zeros(Ref table, Ref indices, int axis) {
  const Ref extent = squeeze(dimension(table, axis), {0});
  const Ref wide = cast(indices, DType::i64);
  const Ref from_front = select(compare(Relation::less, wide, 0), wide + extent, wide);
  const Ref is_inside = binary(BinaryFunction::bit_and, compare(Relation::greater_equal, from_front, 0),
                               ops::compare(Relation::less, from_front, extent));
  ir::Graph& graph = table.graph();
  const Ref padded = emit(Pad{}, {table, integer_list(graph, {0, 1}), Ref(), integer_list(graph, {axis})});
  return gather(padded, select(is_inside, from_front, extent), axis);
}

Results blocked_gather(Node& node) {
  const auto [data, indices, scales, zero_points] =
      std::tuple(node.in[0], node.in[1], node.in[2], node.in[3]);
  require_supported(data.shape().is_static(), "weights that are not constant");
  const int gather_axis = resolve_axis(node.integer("gather_axis", 0), data.rank());
  const int quantize_axis = resolve_axis(node.integer("quantize_axis", 1), data.rank());
  const std::int64_t block_size = node.integer("block_size", 128);
  const std::int64_t bits = bits_of_codes(node);
  require(block_size > 0, "block_size cannot be {}", block_size);
  const bool is_packed = data.dtype() == DType::u8;

  if (quantize_axis != data.rank() - 1) {
    require_supported(!is_packed || bits == 8, "packed codes whose blocks do not lie along the last axis");
    const Ref zero = zero_points || !is_packed ? zero_points : node.constant(DType::u8, 128);
    return gather_or_zeros(real_blocks({data, scales, zero}, quantize_axis, block_size), indices,
                           gather_axis);
  }
  Shape shape = data.shape();
  const std::int64_t rows = sub_shape(shape, 0, quantize_axis).elements();
  if (is_packed) shape[-1] = checked_product(shape[-1], 8 / bits);
  const auto look_up = [&](Ref wanted) {
    return emit(BlockGather{{bits, block_size, shape[-1]}},
                {wanted, as_matrix(data, rows), as_matrix(scales, rows), as_matrix(zero_points, rows)});
  };
  const Ref y =
      data.rank() == 2 && gather_axis == 0
          ? look_up(indices)
          : gather_or_zeros(reshape_to(look_up(iota(node.constant({rows}))), shape), indices, gather_axis);
  return recode(y, {scales.dtype()});
}

}  // namespace

Converters block_converters() {
  return {
      {"com.microsoft.GatherBlockQuantized", blocked_gather},
      {"com.microsoft.MatMulNBits", blocked_matmul},
  };
}

}  // namespace ulna::onnx
