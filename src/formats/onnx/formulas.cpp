#include "formats/onnx/formulas.h"

#include "ops/assume.h"
#include "ops/gather.h"

namespace ulna::onnx {

Ints counting(std::int64_t first, std::int64_t last) {
  Ints numbers;
  while (first < last) numbers.push_back(first++);
  return numbers;
}

Ints constant_integers(Ref operand, std::string_view role) {
  const std::optional<Ints> values = operand.integers();
  if (!values) fail(ErrorKind::unsupported, "{} that are not constant", role);
  return *values;
}

Ref dimension_product(Ref x, std::int64_t first, std::int64_t last) {
  return reduce(ReduceFunction::product, shape_of(x, first, last), {0}, true);
}

Ref dimensions(Ref x, Ref axes) {
  const std::optional<Ints> known = axes.integers();
  if (!known || known->empty() || !x.shape().has_rank()) return gather(shape_of(x), axes);
  // One by one, since these may be fixed though others are open.
  Refs dims;
  for (const std::int64_t axis : *known) dims.push_back(dimension(x, resolve_axis(axis, x.rank())));
  return concat(dims, 0);
}

Ref reshape_tail(Ref x, std::int64_t kept, const Ints& rest) {
  Ints dims(kept, 0);
  dims.insert(dims.end(), rest.begin(), rest.end());
  return emit(Reshape{.zero_keeps = true}, {x, integer_list(x.graph(), dims)});
}

Ref to_channels_last(Ref x, int rank) {
  Ints order = counting(1, rank);
  require(!order.empty(), "{} has no channels", x.shape());
  order.front() = 0;
  order.push_back(1);
  return transpose(x, order);
}

Ref to_channels_first(Ref x) { return move_axis(x, -1, 1); }

Ref assuming(Ref condition, std::string message, Ref x) {
  const Assume assume{std::move(message)};
  const Refs operands{condition, x};
  return condition.is_constant() ? assume.expand(operands).front() : emit(assume, operands);
}

}  // namespace ulna::onnx
