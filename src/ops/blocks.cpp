#include "ops/blocks.h"

#include <cmath>
#include <numeric>

#include "core/arithmetic.h"
#include "ops/assemble.h"
#include "ops/binary.h"
#include "ops/matmul.h"

namespace ulna::ops {
namespace {

float packed_code(const Tensor& bytes, std::int64_t bits, std::int64_t row, std::int64_t position) {
  const std::byte byte = bytes.bytes()[row * bytes.shape()[1] + position * bits / 8];
  return static_cast<float>(std::to_integer<int>(byte) >> (position * bits % 8) & ((1 << bits) - 1));
}

/// The matrix as one tensor with a Quantization, if it can be that. Its rows are then whole blocks.
Tensor as_quantized(const BlockedMatrix& matrix) {
  const auto& [bits, block_size, depth] = matrix.format;
  const std::int64_t blocks = matrix.format.blocks();
  TensorType type{bits == 4 ? DType::u4 : DType::u8, {matrix.rows(), checked_product(blocks, block_size)}};
  if (bits == 2 || matrix.codes.dtype() != DType::u8 || type.byte_size() != matrix.codes.bytes().size())
    return {};
  std::vector<float> zero_points(matrix.rows() * blocks);
  for (std::int64_t row = 0; row < matrix.rows(); ++row)
    matrix.read_zero_points(row, std::span(zero_points).subspan(row * blocks, blocks));
  const std::vector<float> scales = read<float>(matrix.scales);
  const auto is_code = [&](float zero) {
    return zero == std::trunc(zero) && zero >= 0 && zero < (1 << bits);
  };
  if (scales.size() == 1 || !std::ranges::all_of(zero_points, is_code) ||
      !std::ranges::all_of(scales, [](float scale) { return std::isfinite(scale); }))
    return {};
  type.quantization = {scales, {zero_points.begin(), zero_points.end()}, 1, block_size};
  return matrix.codes.view_as(type);
}

Tensor as_floats(const BlockedMatrix& matrix) {
  const std::int64_t depth = matrix.format.depth;
  Tensor floats({DType::f32, {matrix.rows(), depth}});
  for (std::int64_t row = 0; row < matrix.rows(); ++row)
    matrix.read_real(row, floats.mutable_values<float>().subspan(row * depth, depth));
  return floats;
}

}  // namespace

std::int64_t BlockFormat::blocks() const { return divide_up(depth, block_size); }

std::int64_t BlockFormat::count_rows(Inputs stored) const {
  require_supported(bits == 2 || bits == 4 || bits == 8, "codes of {} bits", bits);
  require(depth > 0 && block_size > 0, "a depth of {} cannot have blocks of {}", depth, block_size);
  const auto [codes, scales, zero_points] = std::tuple(stored[0], stored[1], stored[2]);
  require_supported(
      codes.is_constant() && scales.is_constant() && (!zero_points || zero_points.is_constant()),
      "blocked weights that are not constant");
  const auto bytes_for = [&](std::int64_t count) { return divide_up(checked_product(count, bits), 8); };
  const std::int64_t rows = with_rank(codes.shape(), 2)[0];
  require(codes.dtype() == DType::u8 ? codes.shape()[1] >= bytes_for(depth)
                                     : bits == 4 && bits_of(codes.dtype()) == 4 && codes.shape()[1] == depth,
          "the codes {} are not rows of {} with {} bits each", codes.type(), depth, bits);
  require(is_float(scales.dtype()) && scales.shape() == Shape{rows, blocks()},
          "the scales {} do not suit {} rows of {} blocks", scales.type(), rows, blocks());
  if (zero_points) {
    require(
        zero_points.shape() == Shape{rows, zero_points.dtype() == DType::u8 ? bytes_for(blocks()) : blocks()},
        "the zero points {} do not suit {} rows of {} blocks", zero_points.type(), rows, blocks());
  }
  return rows;
}

void BlockedMatrix::read_codes(std::int64_t row, std::span<float> values) const {
  if (codes.dtype() == DType::u8) {
    for (std::int64_t i = 0; i < std::ssize(values); ++i) values[i] = packed_code(codes, format.bits, row, i);
    return;
  }
  read_into(codes, row * format.depth, values);
  for (float& value : values) value += is_signed(codes.dtype()) ? half_range() : 0;
}

void BlockedMatrix::read_scales(std::int64_t row, std::span<float> values) const {
  read_into(scales, row * format.blocks(), values);
}

float BlockedMatrix::zero_point(std::int64_t row, std::int64_t block) const {
  if (!zero_points) return codes.dtype() == DType::u4 ? 0 : half_range();
  if (zero_points.dtype() == DType::u8) return packed_code(zero_points, format.bits, row, block);
  float stored = 0;
  read_into(zero_points, row * format.blocks() + block, std::span(&stored, 1));
  return is_signed(codes.dtype()) ? stored + half_range() : stored;
}

void BlockedMatrix::read_zero_points(std::int64_t row, std::span<float> values) const {
  for (std::int64_t block = 0; block < std::ssize(values); ++block) values[block] = zero_point(row, block);
}

void BlockedMatrix::read_real(std::int64_t row, std::span<float> values) const {
  read_codes(row, values);
  for (std::int64_t block = 0; !values.empty(); ++block) {
    float scale = 0;
    read_into(scales, row * format.blocks() + block, std::span(&scale, 1));
    const float zero = zero_point(row, block);
    const std::span own = values.first(std::min(format.block_size, std::ssize(values)));
    for (float& value : own) value = (value - zero) * scale;
    values = values.subspan(own.size());
  }
}

Types BlockMatMul::infer(Inputs in) const {
  require_float(in[0]);
  const std::int64_t columns = format.count_rows(in.subspan(1));
  if (in[4]) {
    require_same_encoding(in[0], in[4]);
    require(may_equal(in[4].shape(), {columns}), "the bias {} does not suit {} columns", in[4].shape(),
            columns);
  }
  Shape shape = in[0].shape();
  if (!shape.has_rank()) return {in[0].type()};
  require(may_equal(shape[-1], format.depth), "{} cannot be multiplied by weights of depth {}", shape,
          format.depth);
  shape[-1] = columns;
  return {with_shape(in[0], shape)};
}

void BlockMatMul::reference(Tensors in, Tensors out) const {
  const BlockedMatrix matrix(format, in.subspan(1));
  const std::vector<double> a = read<double>(in[0]);
  const std::vector<double> bias = read<double>(in[4]);
  std::vector<double> sums(out[0].shape().elements());
  std::vector<float> weights(format.depth);
  for (std::int64_t column = 0; column < matrix.rows(); ++column) {
    matrix.read_real(column, weights);
    for (std::int64_t row = 0; row < std::ssize(a) / format.depth; ++row) {
      sums[row * matrix.rows() + column] = std::inner_product(
          weights.begin(), weights.end(), a.begin() + row * format.depth, in[4] ? bias[column] : 0.0);
    }
  }
  write(out[0], sums);
}

Refs BlockMatMul::expand(Inputs in) const {
  ir::Graph& graph = in[0].graph();
  const BlockedMatrix matrix(
      format, std::array{in[1].constant(), in[2].constant(), in[3] ? in[3].constant() : Tensor()});
  Tensor weights = as_quantized(matrix);
  if (!weights) weights = as_floats(matrix);
  Ref a = in[0];
  if (const std::int64_t padding = weights.shape()[1] - format.depth; padding > 0)
    a = emit(Pad{}, {a, integer_list(graph, {0, padding}), Ref(), integer_list(graph, {-1})});
  const Ref product =
      matmul(a, graph.constant(weights),
             {.transpose_b = true, .may_quantize_a = may_quantize_a && weights.quantization()});
  return {in[4] ? add(product, in[4]) : product};
}

std::optional<std::int64_t> BlockGather::row_at(std::int64_t index, std::int64_t rows) {
  if (index < -rows || index >= rows) return std::nullopt;
  return index < 0 ? index + rows : index;
}

Types BlockGather::infer(Inputs in) const {
  require(in[0].dtype() == DType::i32 || in[0].dtype() == DType::i64, "indices cannot be {}", in[0].type());
  format.count_rows(in.subspan(1));
  Shape shape = in[0].shape();
  if (shape.has_rank()) shape.push_back(format.depth);
  return {{DType::f32, shape}};
}

void BlockGather::reference(Tensors in, Tensors out) const {
  const BlockedMatrix matrix(format, in.subspan(1));
  std::span<float> rest = out[0].mutable_values<float>();
  for (const std::int64_t index : read<std::int64_t>(in[0])) {
    const std::optional<std::int64_t> row = row_at(index, matrix.rows());
    row ? matrix.read_real(*row, rest.first(format.depth))
        : static_cast<void>(std::ranges::fill(rest.first(format.depth), 0.0F));
    rest = rest.subspan(format.depth);
  }
}

}  // namespace ulna::ops
