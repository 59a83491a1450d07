#include "ops/accumulate.h"

#include "ops/reduce.h"

namespace ulna::ops {

Types Accumulate::infer(Inputs in) const {
  require_supported(!in[0].quantization(), "{} cannot be accumulated", in[0].type());
  require(may_equal(in[1].shape().elements(), 1), "the axis cannot be {}", in[1].type());
  const std::optional<Ints> axis = in[1].integers();
  if (axis && in[0].shape().has_rank()) resolve_axis(axis->front(), in[0].rank());
  return {in[0].type()};
}

void Accumulate::reference(Tensors in, Tensors out) const {
  const AxisSplit split = split_at(in[0].shape(), read<std::int64_t>(in[1]).front());
  with_compute_type(in[0].dtype(), [&]<typename T>(T) {
    using Wrapping = std::conditional_t<std::is_integral_v<T>, std::uint64_t, T>;
    std::vector<T> values = read<T>(in[0]);
    for_each_line(split, [&](std::int64_t first, std::int64_t stride) {
      Wrapping total = product ? 1 : 0;
      for (std::int64_t i = 0; i < split.extent; ++i) {
        T& value = values[first + (reverse ? split.extent - 1 - i : i) * stride];
        const Wrapping before = total;
        total = product ? total * value : total + value;
        value = exclusive ? before : total;
      }
    });
    write(out[0], values);
  });
}

}  // namespace ulna::ops
