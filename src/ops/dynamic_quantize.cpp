#include "ops/dynamic_quantize.h"

#include "ops/binary.h"
#include "ops/convert.h"
#include "ops/reduce.h"
#include "ops/unary.h"

namespace ulna::ops {

Types DynamicQuantize::infer(Inputs in) const {
  require_float(in[0]);
  return {{DType::u8, in[0].shape()}, {in[0].dtype()}, {DType::u8}};
}

Refs DynamicQuantize::expand(Inputs in) const {
  const Ref x = in[0];
  const Ref low = clamp(emit(Reduce{ReduceFunction::min}, {x}), {.high = 0});
  const Ref high = clamp(emit(Reduce{ReduceFunction::max}, {x}), {.low = 0});
  const Ref scale = select(compare(Relation::equal, low, high), scalar_like(x, 1),
                           divide(subtract(high, low), scalar_like(x, highest_of(DType::u8))));
  const auto steps = [&](Ref value) { return unary(UnaryFunction::round, divide(value, scale)); };
  const Ref zero_point = steps(unary(UnaryFunction::negate, low));
  return {cast(add(steps(x), zero_point), DType::u8), scale, cast(zero_point, DType::u8)};
}

}  // namespace ulna::ops
