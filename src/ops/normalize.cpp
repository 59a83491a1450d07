#include "ops/normalize.h"

#include <cmath>
#include <numeric>

#include "ops/binary.h"
#include "ops/convert.h"
#include "ops/reshape.h"

namespace ulna::ops {

bool spans_a_row(Ref operand, Ref x, const Normalize& op) {
  if (!operand.shape().is_static() || !x.shape().has_rank() || operand.rank() > x.rank()) return false;
  // `infer` checks only the number of elements, which settles one open dimension but not two.
  int open = 0;
  for (int back = 1; back <= x.rank(); ++back) {
    const std::int64_t dim = back <= operand.rank() ? operand.shape()[-back] : 1;
    const std::int64_t wanted = back <= op.axes ? x.shape()[-back] : 1;
    if (dim != wanted && (wanted != any || dim == 1 || ++open > 1)) return false;
  }
  return true;
}

std::int64_t Normalize::row_length(const Shape& x) const {
  if (!x.has_rank()) return any;
  require(axes >= 0 && axes <= x.rank(), "{} does not have {} axes to normalise", x, axes);
  return sub_shape(x, x.rank() - static_cast<int>(axes), x.rank()).elements();
}

Types Normalize::infer(Inputs in) const {
  require_float(in[0]);
  const std::int64_t length = row_length(in[0].shape());
  for (const Ref operand : {in[1], in[2]}) {
    if (!operand) continue;
    require_float(operand);
    require(may_equal(operand.shape().elements(), length), "the scale or bias {} does not suit rows of {}",
            operand.shape(), length);
  }
  return {in[0].type()};
}

void Normalize::reference(Tensors in, Tensors out) const {
  std::vector<double> values = read<double>(in[0]);
  const std::vector<double> scale = read<double>(in[1]);
  const std::vector<double> bias = read<double>(in[2]);
  const auto length = static_cast<std::size_t>(row_length(in[0].shape()));
  const auto count = static_cast<double>(length);
  for (std::size_t first = 0; first < values.size(); first += length) {
    const std::span<double> row = std::span(values).subspan(first, length);
    const double mean = centre ? std::accumulate(row.begin(), row.end(), 0.0) / count : 0;
    for (double& value : row) value -= mean;
    const double deviation =
        std::sqrt(std::inner_product(row.begin(), row.end(), row.begin(), 0.0) / count + epsilon);
    for (std::size_t i = 0; i < length; ++i)
      row[i] = row[i] / deviation * (in[1] ? scale[i] : 1) + (in[2] ? bias[i] : 0);
  }
  write(out[0], values);
}

Types GroupStatistics::infer(Inputs in) const {
  require_float(in[0]);
  Shape shape = in[0].shape();
  require(shape.has_rank() && shape.rank() > 2 && shape[-1] > 0 && shape[-1] % group_size == 0,
          "{} cannot form groups of {} channels", shape, group_size);
  for (int axis = 1; axis + 1 < shape.rank(); ++axis) shape[axis] = 1;
  return Types(2, {in[0].dtype(), shape});
}

void GroupStatistics::reference(Tensors in, Tensors out) const {
  const std::vector<double> x = read<double>(in[0]);
  const Shape& shape = in[0].shape();
  const std::int64_t channels = shape[-1];
  const std::int64_t pixels = sub_shape(shape, 1, shape.rank() - 1).elements();
  std::vector<double> means;
  std::vector<double> factors;
  for (std::int64_t first = 0; first < shape[0] * channels; first += group_size) {
    const auto mean_of = [&](const auto& term) {
      double total = 0;
      for (std::int64_t i = 0; i < pixels * group_size; ++i)
        total += term(
            x[(first / channels * pixels + i / group_size) * channels + first % channels + i % group_size]);
      return total / static_cast<double>(pixels * group_size);
    };
    const double mean = mean_of(std::identity());
    const double variance = mean_of([&](double value) { return (value - mean) * (value - mean); });
    means.insert(means.end(), group_size, mean);
    factors.insert(factors.end(), group_size, 1 / std::sqrt(variance + epsilon));
  }
  write(out[0], means);
  write(out[1], factors);
}

Types LocalResponseNorm::infer(Inputs in) const {
  require_float(in[0]);
  require(before >= 0 && after >= 0, "a window cannot reach {} and {} elements", before, after);
  if (in[0].shape().has_rank()) resolve_axis(-1, in[0].rank());
  return {in[0].type()};
}

void LocalResponseNorm::reference(Tensors in, Tensors out) const {
  const std::vector<double> x = read<double>(in[0]);
  const std::int64_t channels = in[0].shape()[-1];
  std::vector<double> results(x.size());
  for (std::int64_t i = 0; i < std::ssize(x); ++i) {
    const auto first = x.begin() + i - std::min(before, i % channels);
    const auto last = x.begin() + i + std::min(after, channels - 1 - i % channels) + 1;
    results[i] = x[i] / std::pow(bias + alpha * std::inner_product(first, last, first, 0.0), beta);
  }
  write(out[0], results);
}

Ref normalize(Ref x, Ref scale, Ref bias, const Normalize& op) {
  const bool takes_scale = !scale || spans_a_row(scale, x, op);
  const bool takes_bias = takes_scale && (!bias || spans_a_row(bias, x, op));
  Ref y = emit(op, {x, takes_scale ? scale : Ref(), takes_bias ? bias : Ref()});
  if (!takes_scale) y = multiply(y, cast(scale, y.dtype()));
  return bias && !takes_bias ? add(y, cast(bias, y.dtype())) : y;
}

Ref normalize_groups(Ref x, std::int64_t groups, float epsilon) {
  if (groups == any) return emit(Normalize{x.rank() - 2, epsilon}, {x});
  require(groups > 0 && (x.shape()[1] == any || x.shape()[1] % groups == 0),
          "{} channels cannot form {} groups", x.shape()[1], groups);
  const Ref rows = emit(Reshape{.zero_keeps = true}, {x, integer_list(x.graph(), {0, groups, -1})});
  return emit(Reshape{}, {emit(Normalize{1, epsilon}, {rows}), shape_of(x)});
}

}  // namespace ulna::ops
