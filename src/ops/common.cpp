#include "ops/common.h"

namespace ulna::ops {

void require_movable(Ref x) {
  require_supported(x.quantization().scales().size() <= 1 && bits_of(x.dtype()) >= 8,
                    "the elements of {} cannot be rearranged", x.type());
}

void require_same_encoding(Ref a, Ref b) {
  require(Encoding::of(a.type()) == Encoding::of(b.type()), "operands {} and {} differ in element type",
          a.type(), b.type());
}

void require_float(Ref x) { require(is_float(x.dtype()), "expected floats, not {}", x.type()); }

void require_matching_result(Ref x, const TensorType& result) {
  const bool matches = x.quantization()
                           ? x.quantization().is_per_tensor() && result.quantization.is_per_tensor() &&
                                 bits_of(x.dtype()) <= 16 && bits_of(result.dtype) <= 16
                           : Encoding::of(result) == Encoding::of(x.type());
  require_supported(matches, "{} cannot give a result of {}", x.type(), result);
}

Ref integer_list(ir::Graph& graph, const Ints& values) {
  return graph.constant(Tensor({std::ssize(values)}, values));
}

Ref scalar_like(Ref like, double value) {
  const Tensor scalar(with_shape(like, {}));
  write_real(scalar, {value});
  return like.graph().constant(scalar);
}

}  // namespace ulna::ops
