#include "ops/repeated_attention.h"

namespace ulna::ops {
namespace {

Inputs steps_of(Inputs in, std::size_t index) {
  return in.subspan(DecoderAttention::operand_count + index * RepeatedAttention::steps,
                    RepeatedAttention::steps);
}

Refs plain_operands(Inputs in) {
  Refs operands{in[0], steps_of(in, 0).back(), steps_of(in, 1).back(), in[DecoderAttention::mask]};
  if (in[DecoderAttention::keep]) operands.push_back(in[DecoderAttention::keep]);
  return operands;
}

/// How often the steps repeat each head; 0 if they do anything else.
std::int64_t count_repeats(Inputs steps) {
  Shape shape = steps[0].shape();
  if (steps[1].rank() != shape.rank()) return 0;
  shape[2] = steps[1].shape()[2];
  const Shape merged{shape[0], shape[1] * shape[2], shape[3], shape[4]};
  return steps[1].shape() == shape && steps[2].shape() == merged ? shape[2] : 0;
}

}  // namespace

Types RepeatedAttention::infer(Inputs in) const { return fused.plain.infer(plain_operands(in)); }

Refs RepeatedAttention::expand(Inputs in) const {
  DecoderAttention op = fused;
  op.group = count_repeats(steps_of(in, 0));
  if (op.group == 0 || op.group != count_repeats(steps_of(in, 1)))
    return {emit(fused.plain, plain_operands(in))};
  return in[0].graph().add_all(op, in.first(DecoderAttention::operand_count));
}

}  // namespace ulna::ops
