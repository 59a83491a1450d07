// An expression of one tensor of bytes and some scalars has only 256 results, whatever rounds inside it.
#include "ops/binary.h"
#include "ops/convert.h"
#include "ops/look_up.h"
#include "ops/reshape.h"
#include "ops/unary.h"
#include "passes/passes.h"

namespace ulna::passes {
namespace {

constexpr int deepest = 6;

bool is_elementwise(const ir::Op& op) {
  return op.is<ops::Unary>() || op.is<ops::Clamp>() || op.is<ops::Binary>() || op.is<ops::Recode>() ||
         op.is<ops::LookUp>();
}

bool is_quantized_byte(Ref value) { return is_byte(value.dtype()) && value.quantization().is_per_tensor(); }

/// Plain integers are left out, since dividing them can fail on bytes that never occur.
bool is_real(Ref value) { return is_float(value.dtype()) || value.quantization().is_per_tensor(); }

bool depends_only_on(Ref source, const ir::Op& op, const Refs& operands, int depth) {
  if (depth == 0 || !is_elementwise(op)) return false;
  return std::ranges::all_of(operands, [&](Ref value) {
    if (value == source) return true;
    if (!is_real(value)) return false;
    if (value.is_constant()) {
      return op.is<ops::LookUp>() ||
             (value.shape().elements() == 1 && source.shape().has_rank() && value.rank() <= source.rank());
    }
    return value.producer() != nullptr &&
           depends_only_on(source, value.producer()->op, operands_of(value), depth - 1);
  });
}

/// The expression on every byte. The graph folds it as it is added.
Ref evaluate(Match& match, Ref source, const ir::Op& op, Refs operands) {
  for (Ref& value : operands) {
    if (value == source) {
      value = source.graph().constant(ops::every_byte(ops::with_shape(source, {256})));
    } else if (!value.is_constant()) {
      match.credit(value);
      value = evaluate(match, source, value.producer()->op, operands_of(value));
    } else if (!op.is<ops::LookUp>()) {
      value = ops::reshape(value, {1});
    }
  }
  return emit(op, operands);
}

Ref first_computed(const Refs& values) {
  const auto found = std::ranges::find_if(values, [](Ref value) { return !value.is_constant(); });
  return found == values.end() ? Ref() : *found;
}

}  // namespace

Refs tabulate_bytes(Match& match) {
  if (!is_elementwise(match.op)) return {};
  const TensorType result = match.op.infer(match.in).front();
  if (!is_byte(result.dtype) || !result.quantization.is_per_tensor()) return {};
  const Refs operands(match.in.begin(), match.in.end());
  // The farthest source takes in the most nodes. A lone function of one operand gains nothing.
  Ref source;
  Ref value = first_computed(operands);
  for (int depth = 0; value && depth < deepest; ++depth) {
    if ((depth > 0 || match.op.is<ops::Binary>()) && is_quantized_byte(value) &&
        depends_only_on(value, match.op, operands, deepest))
      source = value;
    value = value.producer() != nullptr ? first_computed(operands_of(value)) : Ref();
  }
  if (!source) return {};
  return {emit(ops::LookUp{}, {source, evaluate(match, source, match.op, operands)})};
}

}  // namespace ulna::passes
