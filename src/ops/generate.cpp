#include "ops/generate.h"

#include <cmath>
#include <numeric>
#include <random>

#include "ops/binary.h"
#include "ops/convert.h"
#include "ops/reshape.h"

namespace ulna::ops {

Types Range::infer(Inputs in) const {
  for (const Ref operand : {in[0], in[1], in[2]}) {
    require_same_encoding(in[0], operand);
    require(may_equal(operand.shape().elements(), 1) && !operand.quantization(),
            "a range's bound or step cannot be {}", operand.type());
  }
  const auto start = in[0].scalar();
  const auto limit = in[1].scalar();
  const auto step = in[2].scalar();
  if (!start || !limit || !step) return {with_shape(in[0], {any})};
  double count = (*limit - *start) / *step;
  // In fp32, as exporters reckon: there 0.3 / 0.1 is 3, and no more.
  if (in[0].dtype() == DType::f32) count = static_cast<float>(count);
  require(*step != 0 && count < 0x1p53, "there is no range from {} to {} in steps of {}", *start, *limit,
          *step);
  return {with_shape(in[0], {static_cast<std::int64_t>(std::max(std::ceil(count), 0.0))})};
}

void Range::reference(Tensors in, Tensors out) const {
  with_compute_type(out[0].dtype(), [&]<typename T>(T) {
    const T start = read<T>(in[0]).front();
    const T step = read<T>(in[2]).front();
    std::vector<T> values(out[0].shape().elements());
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = start + static_cast<T>(i) * step;
    write(out[0], values);
  });
}

Types Random::infer(Inputs in) const {
  require(is_float(dtype), "random numbers cannot be {}", dtype);
  const std::optional<Ints> dims = in[0].integers();
  if (!dims) return {{dtype, open_shape(in[0].shape().elements())}};
  require(Shape(*dims).is_static(), "{} is not a valid shape", *dims);
  return {{dtype, Shape(*dims)}};
}

void Random::reference(Tensors, Tensors out) const {
  std::mt19937_64 engine(seed ? *seed : std::random_device()());
  std::uniform_real_distribution<float> uniform;
  std::normal_distribution<double> normal;
  std::vector<double> values(out[0].shape().elements());
  for (double& value : values)
    value = distribution == Distribution::uniform ? uniform(engine) : normal(engine);
  write(out[0], values);
}

Ref iota(Ref count) {
  const Ref limit = cast(count, DType::i64);
  return emit(Range{}, {scalar_like(limit, 0), limit, scalar_like(limit, 1)});
}

Ref one_hot(Ref indices, Ref depth, Ref on, Ref off, std::int64_t axis) {
  const Ref raised = unsqueeze(cast(indices, DType::i64), {axis});
  // An axis counted from the end needs no rank.
  const int rank = axis < 0 ? Shape::max_rank : raised.rank();
  Ints later_axes(rank - 1 - resolve_axis(axis, rank));
  std::iota(later_axes.begin(), later_axes.end(), 1);
  return select(compare(Relation::equal, raised, unsqueeze(iota(depth), later_axes)), on, off);
}

}  // namespace ulna::ops
