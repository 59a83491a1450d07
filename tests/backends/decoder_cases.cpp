// The operators of language models.
#include "backends/cases.h"
#include "core/arithmetic.h"
#include "ops/binary.h"
#include "ops/blocks.h"
#include "ops/decoder_attention.h"
#include "ops/gather.h"
#include "ops/matmul.h"
#include "ops/reduce.h"
#include "ops/rotate.h"
#include "ops/view.h"
#include "ops/write_cache.h"

namespace ulna::testing {
namespace {

Ref fed(RandomModel& model, const Tensor& tensor) {
  model.inputs.push_back(tensor);
  return model.graph.input(text("input {}", model.inputs.size()), tensor.type());
}

/// Whole numbers of which every 16 reach 127. Rounding blocks of those to bytes changes nothing, so such a
/// product is held to the bound for floats.
Ref whole_bytes(RandomModel& model, const Shape& shape) {
  std::vector<double> values(shape.elements());
  for (std::int64_t i = 0; i < std::ssize(values); ++i)
    values[i] =
        static_cast<double>(i % shape[-1] % 16 == 0 ? model.pick({-127, 127}) : model.between(-127, 127));
  return fed(model, make_tensor({DType::f32, shape}, values));
}

Shape some_rows(RandomModel& model, std::int64_t depth) {
  return {model.pick({1, 1, 2}), model.pick({1, 1, 2, 3, 4, 7, 8, 15, 53}), depth};
}

void output_product(RandomModel& model, const ir::Op& op, const ir::Refs& operands) {
  const TensorType type = op.infer(operands).front();
  // The gate is dead after the product, which may then be placed over it.
  const Ref gate = model.one_in(2) ? emit(ops::Softmax{}, {model.input(type)}) : Ref();
  Ref y = emit(op, operands);
  if (model.one_in(3)) y = ops::add(y, model.input(type));
  model.output(gate ? ops::reduce(ops::ReduceFunction::sum, ops::multiply(y, gate), {0}) : y);
}

struct Blocked {
  ops::BlockFormat format;
  ir::Refs operands;
};

Blocked blocked_matrix(RandomModel& model, std::int64_t rows) {
  const ops::BlockFormat format{model.pick({2, 4, 8}), model.pick({16, 32, 32, 64, 256}),
                                model.pick({5, 32, 96, 131, 448})};
  const DType real = model.pick({DType::f32, DType::f16, DType::bf16});
  const std::int64_t blocks = format.blocks();
  const Ref packed_zeros =
      model.constant({DType::u8, {rows, divide_up(blocks * format.bits, std::int64_t{8})}});
  return {format,
          {model.constant({DType::u8, {rows, blocks * format.block_size * format.bits / 8}}),
           model.constant({real, {rows, blocks}}, -0.01, 0.01),
           model.pick({Ref(), packed_zeros, model.constant({real, {rows, blocks}}, 0, 1 << format.bits)})}};
}

void block_products(RandomModel& model) {
  const std::int64_t columns = model.channels();
  const auto [format, stored] = blocked_matrix(model, columns);
  const Ref a = whole_bytes(model, some_rows(model, format.depth));
  const Ref bias = model.one_in(2) ? model.constant({DType::f32, {columns}}) : Ref();
  output_product(model, ops::BlockMatMul{format, model.one_in(2)},
                 {a, stored[0], stored[1], stored[2], bias});
}

/// Every code and every byte is at its end of the range, where sums in 16 bits would overflow first.
void extreme_blocks(RandomModel& model) {
  const ops::BlockFormat format{model.pick({2, 4, 8}), 128, 128};
  const auto filled = [&](const TensorType& type, double value) {
    return make_tensor(type, std::vector(type.shape.elements(), value));
  };
  const Ref codes = model.graph.constant(filled({DType::u8, {3, 16 * format.bits}}, model.pick({0, 255})));
  const Ref zeros = model.one_in(2) ? model.graph.constant(filled({DType::f32, {3, 1}}, 1)) : Ref();
  const Ref a = fed(model, filled({DType::f32, some_rows(model, 128)}, model.pick({-1, 1})));
  model.output(emit(ops::BlockMatMul{format, true}, {a, codes, model.constant({DType::f32, {3, 1}}), zeros}));
}

void narrow_products(RandomModel& model) {
  const std::int64_t columns = model.channels();
  const std::int64_t depth = model.pick({7, 32, 100, 420});
  const bool transposed = model.one_in(2);
  TensorType type{model.pick({DType::f16, DType::bf16, DType::i4, DType::u4, DType::i8, DType::u8}),
                  transposed ? Shape{columns, depth} : Shape{depth, columns}};
  if (!is_float(type.dtype)) {
    const std::int64_t block_size = model.pick({0, 16, 48, 160});
    const std::int64_t count = columns * (block_size == 0 ? 1 : divide_up(depth, block_size));
    std::vector<std::int32_t> zero_points(count);
    for (std::int32_t& zero : zero_points) zero = static_cast<std::int32_t>(model.between(1, 7));
    if (block_size > 0 && model.one_in(2)) zero_points.clear();
    type.quantization = {read<float>(model.tensor({DType::f32, {count}}, 0.001, 0.01)), zero_points,
                         (block_size == 0) == transposed ? 0 : 1, block_size};
  }
  // With one scale and no zero point, a row is rounded as a whole, and then not exactly.
  const bool rounds = model.one_in(2) && type.quantization.scales().size() > 1 && depth % 32 == 0;
  const ops::MatMul op{.transpose_b = transposed, .bounds = model.bounds(), .may_quantize_a = rounds};
  const Ref bias = model.one_in(2) ? model.constant({DType::f32, {columns}}) : Ref();
  const Ref a = rounds ? whole_bytes(model, some_rows(model, depth))
                       : model.input({DType::f32, some_rows(model, depth)});
  output_product(model, op, {a, model.constant(type), bias});
}

void embeddings(RandomModel& model) {
  const std::int64_t rows = model.pick({5, 70, 200});
  const Shape shape{2, model.between(1, 5)};
  if (model.one_in(2)) {
    const auto [format, stored] = blocked_matrix(model, rows);
    const Ref indices = model.input({model.pick({DType::i32, DType::i64}), shape}, -1.2 * rows, 1.2 * rows);
    model.output(emit(ops::BlockGather{format}, {indices, stored[0], stored[1], stored[2]}));
    if (model.one_in(3)) return;
    const Ref a = whole_bytes(model, {1, format.depth});
    return model.output(
        emit(ops::BlockMatMul{format, model.one_in(2)}, {a, stored[0], stored[1], stored[2]}));
  }
  const Ref table =
      model.constant({model.pick({DType::f32, DType::f16, DType::bf16}), {rows, model.channels()}});
  model.output(ops::gather(table, model.input({DType::i64, shape}, 1.0 - rows, rows - 1.0)));
  model.output(
      emit(ops::MatMul{.transpose_b = true}, {model.input({DType::f32, {3, table.shape()[1]}}), table}));
}

void rotations(RandomModel& model) {
  const ops::Rotate op{model.one_in(2), model.one_in(2)};
  const std::int64_t pairs = model.pick({1, 3, 8, 21, 32});
  const Shape x{2, model.between(1, 3), model.between(1, 5), 2 * pairs + model.pick({0, 0, 5})};
  const TensorType table{DType::f32, {model.pick({1, 2}), x[1], 1, op.by_element ? 2 * pairs : pairs}};
  model.output(ops::transpose(
      emit(op, {model.input({DType::f32, x}), model.input(table), model.input(table)}), {0, 2, 1, 3}));
}

/// A cache as a session holds it, with its rows first, or as a file declares it.
Ref cache_input(RandomModel& model, const Shape& shape) {
  if (model.one_in(2)) return model.input({DType::f32, shape});
  return ops::transpose(model.input({DType::f32, {shape[2], shape[0], shape[1], shape[3]}}), {1, 2, 0, 3});
}

void decoder_attention(RandomModel& model) {
  using enum ops::DecoderAttention::Operand;
  const std::int64_t batch = model.between(1, 2);
  const std::int64_t heads = model.between(1, 3);
  const std::int64_t count = model.pick({1, 1, 1, 3, 5, 30});
  const std::int64_t past = model.pick({1, 17, 40, 150, 530});
  const std::int64_t size = model.pick({5, 16, 64, 72});
  const std::int64_t value_size = model.one_in(4) ? 24 : size;
  ops::DecoderAttention op{{0.3F}, model.pick({1, 2, 3, 5}), model.pick({0.0F, 0.0F, 1.5F})};
  ir::Refs operands(operand_count);
  operands[queries] = model.input({DType::f32, {batch, heads * op.group, count, size}});
  operands[keys] = cache_input(model, {batch, heads, count, size});
  operands[values] = cache_input(model, {batch, heads, count, value_size});
  operands[past_keys] = cache_input(model, {batch, heads, past, size});
  operands[past_values] = cache_input(model, {batch, heads, past, value_size});
  const auto numbers = [&](std::int64_t least, std::int64_t most) {
    return fed(model, Tensor({batch}, batch == 1 ? Ints{model.between(least, most)}
                                                 : Ints{most, model.between(least, most)}));
  };
  if (model.one_in(2)) {
    op.overwrites = past >= count && model.one_in(3);
    operands[starts] = numbers(0, op.overwrites ? past - count : past);
    if (!op.overwrites && model.one_in(2)) operands[held] = fed(model, Tensor({1}, Ints{past}));
  }
  if (model.one_in(2)) operands[lengths] = numbers(0, past + count + 1);
  if (model.one_in(2)) {
    operands[positions] = numbers(-2, past);
    op.window = model.pick({0, 0, 1, 20, 100});
  }
  if (model.one_in(3))
    operands[mask] = model.input(
        {DType::f32, {1, model.pick({1L, heads * op.group}), count, op.overwrites ? past : past + count}});
  if (model.one_in(4)) operands[sinks] = model.input({DType::f32, {heads * op.group}});
  model.output(emit(op, operands));
}

/// Blocks that the mask hides may be skipped, but must still act as they would have.
void hidden_blocks(RandomModel& model) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const std::int64_t count = model.pick({1, 50, 100});
  const std::int64_t length = count + model.pick({0, 90, count == 1 ? 800 : 200});
  const std::int64_t window = model.pick({30, 1000});
  const std::int64_t blind = model.one_in(3) ? model.between(0, count - 1) : -1;
  const double hidden = model.pick({-infinity, double{std::numeric_limits<float>::lowest()}});
  std::vector<double> mask(count * length);
  for (std::int64_t i = 0; i < std::ssize(mask); ++i) {
    const std::int64_t ago = length - count + i / length - i % length;
    mask[i] = ago >= 0 && ago < window && i / length != blind ? 0 : hidden;
  }
  ir::Refs operands;
  for (const std::int64_t rows : {count, length, length}) {
    const Tensor x = model.tensor({DType::f32, {1, 2, rows, 8}});
    if (model.one_in(6))
      x.mutable_values<float>()[model.pick({0L, rows * 8 - 1})] = std::numeric_limits<float>::quiet_NaN();
    operands.push_back(fed(model, x));
  }
  operands.push_back(fed(model, make_tensor({DType::f32, {count, length}}, mask)));
  model.output(
      emit(ops::Attention{0.5F, model.pick<std::optional<float>>({std::nullopt, 0.0F, 0.25F})}, operands));
}

void cache_writes(RandomModel& model) {
  const ops::WriteCache op{model.between(1, 3)};
  const Shape cache{2, 4, 5, 6};
  Shape rows = cache;
  rows[op.axis] = model.between(1, 3);
  const DType dtype = model.pick({DType::f32, DType::f16, DType::i8});
  const bool grows = model.one_in(2);
  const Ref starts =
      fed(model, Tensor({2}, Ints{model.between(0, 1), cache[op.axis] - (grows ? 0 : rows[op.axis])}));
  model.output(emit(op, {model.input({dtype, cache}), model.input({dtype, rows}), starts,
                         grows ? ops::integer_list(model.graph, {10}) : Ref()}));
}

}  // namespace

std::span<const Family> decoder_families() {
  static constexpr std::array families{
      Family{"block products", block_products, 150},
      Family{"extreme blocks", extreme_blocks, 40},
      Family{"narrow products", narrow_products, 100},
      Family{"embeddings", embeddings, 40},
      Family{"rotations", rotations, 30},
      Family{"decoder attention", decoder_attention, 80},
      Family{"hidden blocks", hidden_blocks, 40},
      Family{"cache writes", cache_writes, 15},
  };
  return families;
}

}  // namespace ulna::testing
