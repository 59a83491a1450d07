#include "ops/matmul.h"

#include "ops/products.h"
#include "ops/reshape.h"

namespace ulna::ops {
namespace {

Shape batch_of(const Shape& shape) { return sub_shape(shape, 0, shape.rank() - 2); }

template <typename T>
std::vector<T> multiply_matrices(const MatMul& op, const std::vector<T>& a, const std::vector<T>& b,
                                 Tensors in, const Shape& result) {
  const std::int64_t rows = result[-2];
  const std::int64_t columns = result[-1];
  const std::int64_t depth = in[0].shape()[-1];
  const std::int64_t depth_stride = op.transpose_b ? 1 : columns;
  const std::int64_t column_stride = op.transpose_b ? depth : 1;
  const Shape batch = batch_of(result);
  const PerAxis a_strides = broadcast_strides(batch_of(in[0].shape()), batch);
  const PerAxis b_strides = broadcast_strides(batch_of(in[1].shape()), batch);
  std::vector<T> sums(result.elements());
  for_each_index(batch, [&](const PerAxis& index, std::int64_t matrix) {
    const T* left = a.data() + offset_of(index, a_strides) * rows * depth;
    const T* right = b.data() + offset_of(index, b_strides) * depth * columns;
    for (std::int64_t row = 0; row < rows; ++row) {
      for (std::int64_t column = 0; column < columns; ++column) {
        T sum = 0;
        for (std::int64_t k = 0; k < depth; ++k) {
          sum += left[row * depth + k] * right[k * depth_stride + column * column_stride];
        }
        sums[(matrix * rows + row) * columns + column] = sum;
      }
    }
  });
  return sums;
}

}  // namespace

Types MatMul::infer(Inputs in) const {
  const Shape& a = in[0].shape();
  const Shape& b = in[1].shape();
  if (!a.has_rank() || !b.has_rank()) return {result_type(result, in[0], Shape::unranked())};
  require(a.rank() >= 2 && b.rank() >= 2 && may_equal(a[-1], b[transpose_b ? -1 : -2]),
          "matrices {} and {}{} cannot be multiplied", a, b, transpose_b ? " transposed" : "");
  const int column_axis = b.rank() - (transpose_b ? 2 : 1);
  Shape shape = broadcast(batch_of(a), batch_of(b));
  shape.push_back(a[-2]);
  shape.push_back(b[column_axis]);
  const TensorType type = product_type(in, result, column_axis, shape);
  require_supported(is_float(type.dtype) || type.quantization || bounds == Bounds{},
                    "products of {} cannot have bounds of their own", type.dtype);
  return {type};
}

void MatMul::reference(Tensors in, Tensors out) const {
  compute_products(in, bounds, out[0], [&](const auto& a, const auto& b) {
    return multiply_matrices(*this, a, b, in, out[0].shape());
  });
}

Ref matmul(Ref a, Ref b, const MatMul& op) {
  const auto is_vector = [](Ref x) { return x.shape().has_rank() && x.rank() == 1; };
  const Ref product = emit(
      op, {is_vector(a) ? unsqueeze(a, {0}) : a, is_vector(b) ? unsqueeze(b, {op.transpose_b ? 0 : 1}) : b});
  Ints added;
  if (is_vector(a)) added.push_back(-2);
  if (is_vector(b)) added.push_back(-1);
  return added.empty() ? product : squeeze(product, added);
}

}  // namespace ulna::ops
