#include "passes/layouts.h"

#include "ops/conv_transpose.h"
#include "ops/matmul.h"
#include "ops/pool.h"

namespace ulna::passes {

Ints inverse(const Ints& permutation) {
  Ints result(permutation.size());
  for (std::int64_t axis = 0; axis < std::ssize(permutation); ++axis) result[permutation[axis]] = axis;
  return result;
}

Ints channels_last_order(int rank) {
  Ints order{0};
  for (int axis = 2; axis < rank; ++axis) order.push_back(axis);
  order.push_back(1);
  return order;
}

bool keeps_element_order(const Shape& shape, const Ints& permutation) {
  Ints moved = permutation;
  std::erase_if(moved, [&](std::int64_t axis) { return shape[axis] == 1; });
  return std::ranges::is_sorted(moved);
}

bool comes_from_image(Ref value) {
  constexpr std::size_t most_visits = 48;
  Refs pending{value};
  for (std::size_t next = 0; next < std::min(pending.size(), most_visits); ++next) {
    const ir::Node* node = pending[next] ? pending[next].producer() : nullptr;
    if (node == nullptr || node->op.is<ops::MatMul>()) continue;
    if (node->op.is<ops::Conv>() || node->op.is<ops::ConvTranspose>() || node->op.is<ops::Pool>())
      return true;
    // A shuffle of channels is a transpose too, but leaves the leading axes alone.
    const auto* transpose = node->op.as<ops::Transpose>();
    if (transpose != nullptr && (transpose->permutation.size() < 5 || transpose->permutation[1] != 1))
      continue;
    for (const Ref operand : {pending[next].operand(0), pending[next].operand(1)}) {
      if (operand && !operand.is_constant() && operand.dtype() != DType::i64) pending.push_back(operand);
    }
  }
  return false;
}

}  // namespace ulna::passes
