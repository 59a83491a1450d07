#include "ops/look_up.h"

namespace ulna::ops {

Types LookUp::infer(Inputs in) const {
  require(is_byte(in[0].dtype()) && is_byte(in[1].dtype()) && in[1].shape() == Shape{256},
          "{} cannot be looked up in {}", in[0].type(), in[1].type());
  require_movable(in[1]);
  return {with_shape(in[1], in[0].shape())};
}

void LookUp::reference(Tensors in, Tensors out) const {
  std::ranges::transform(in[0].bytes(), out[0].mutable_bytes().begin(), [table = in[1].bytes()](std::byte x) {
    return table[std::to_integer<std::size_t>(x)];
  });
}

Tensor every_byte(const TensorType& type) {
  static constexpr auto bytes = [] {
    std::array<std::byte, 256> all{};
    for (std::size_t i = 0; i < all.size(); ++i) all[i] = static_cast<std::byte>(i);
    return all;
  }();
  return Tensor::borrow(type, bytes.data());
}

}  // namespace ulna::ops
