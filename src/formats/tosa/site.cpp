#include "formats/tosa/site.h"

#include "ops/requantize.h"

namespace ulna::tosa {

DType held_as(DType dtype) {
  switch (dtype) {
    case DType::i4:
    case DType::u4:
    case DType::u8: return DType::i8;
    case DType::i64: return DType::i32;
    default: return dtype;
  }
}

Tensor held_elements(const Tensor& tensor) {
  const TensorType type{held_as(tensor.dtype()), tensor.shape()};
  if (type.dtype == tensor.dtype()) return tensor.view_as(type);
  Ints values = read<std::int64_t>(tensor);
  for (std::int64_t& value : values) {
    require_supported(std::in_range<std::int32_t>(value), "{} does not fit TOSA's 32 bits", value);
    value += held_offset(tensor.dtype());
  }
  return make_tensor(type, values);
}

std::int64_t held_zero_point(const TensorType& type) {
  if (!type.quantization) return 0;
  const std::span<const std::int32_t> all = type.quantization.zero_points();
  require_supported(std::ranges::count(all, all[0]) == std::ssize(all),
                    "TOSA has one zero point for a tensor, not one for each channel");
  return all[0] + held_offset(type.dtype);
}

bool is_quantized(const TensorType& type) {
  const bool bytes = is_byte(type.dtype) && type.quantization.is_per_tensor();
  require_supported(bytes || type.dtype == DType::f32, "it is lowered for f32 and quantized bytes, not {}",
                    type);
  return bytes;
}

Term centred(const Term& x, const TensorType& type, double factor) {
  return rescale(x, held_zero_point(type), {factor}, {});
}

Term requantize(const Term& x, std::int64_t zero_point, const std::vector<double>& multipliers,
                const TensorType& result, const ops::Bounds& bounds) {
  require_supported(is_quantized(result), "{} is not quantized", result);
  const Stored to{DType::i8, held_zero_point(result)};
  const bool is_same = x.dtype == to.dtype && zero_point == to.zero_point && multipliers == std::vector{1.0};
  const ops::OutputRange range(result, bounds);
  const double offset = held_offset(result.dtype);
  return clamp(is_same ? x : rescale(x, zero_point, multipliers, to),
               {range.low + offset, range.high + offset});
}

Term recode(const Term& x, const TensorType& from, const TensorType& to, const ops::Bounds& bounds) {
  if (is_float(from.dtype) && is_float(to.dtype)) return clamp(cast(x, to.dtype), bounds);
  const auto scale = [](const TensorType& type) -> double { return type.quantization.scale(); };
  const auto zero = [](const TensorType& type) { return static_cast<double>(held_zero_point(type)); };
  const bool from_bytes = is_quantized(from);
  const bool to_bytes = is_quantized(to);
  if (from_bytes && to_bytes)
    return requantize(x, held_zero_point(from), {scale(from) / scale(to)}, to, bounds);
  if (from_bytes) return clamp((cast(x, DType::f32) - zero(from)) * scale(from), bounds);
  // TOSA leaves the cast of a NaN undefined.
  const Term number = select(apply(Op::logical_not, apply(Op::equal, x, x)), 0, clamp(x, bounds));
  return cast(number * (1 / scale(to)) + zero(to), DType::i8);
}

Term Site::operator[](std::size_t operand) const {
  const ir::ValueId value = node_.inputs[operand];
  if (!terms_.contains(value)) terms_[value] = builder.constant(held_elements(constants[operand]));
  return terms_[value];
}

Term Site::reals(std::size_t operand) const {
  const TensorType floats{DType::f32, type(operand).shape};
  if (type(operand) == floats || !constants[operand]) return recode((*this)[operand], type(operand), floats);
  return builder.constant(make_tensor(floats, read_real(constants[operand])));
}

}  // namespace ulna::tosa
