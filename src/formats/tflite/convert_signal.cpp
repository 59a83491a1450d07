// Spectra. A complex tensor is held as real and imaginary parts along a last axis.
#include "formats/tflite/converters.h"
#include "ops/binary.h"
#include "ops/fourier.h"
#include "ops/reshape.h"
#include "ops/unary.h"
#include "ops/view.h"

namespace ulna::tflite {
namespace {

Refs rfft_2d(const Operation& op) {
  const auto length = [&](std::int64_t axis) { return ops::slice(op.input(1), 0, axis, axis + 1); };
  const Ref rows = emit(ops::Fourier{.one_sided = true}, {ops::unsqueeze(op.input(0), {-1}), length(1)});
  // This is how TensorFlow spells a transform in one dimension.
  if (length(0).scalar() == 1 && rows.shape()[-3] == 1) return {rows};
  const Ref columns = emit(ops::Fourier{}, {swap_axes(rows, -3, -2), length(0)});
  return {swap_axes(columns, -3, -2)};
}

Ref part(const Operation& op, std::int64_t which) {
  require(op.is_complex(0), "its input is not complex");
  return ops::squeeze(ops::slice(op.operand(0).value, -1, which, which + 1), {-1});
}

Refs magnitude(const Operation& op) {
  const auto squared = [&](std::int64_t which) {
    return ops::unary(ops::UnaryFunction::square, part(op, which));
  };
  return {ops::unary(ops::UnaryFunction::sqrt, ops::add(squared(0), squared(1)))};
}

}  // namespace

Converters signal_converters() {
  return {
      {Builtin::COMPLEX_ABS, magnitude},
      {Builtin::IMAG, [](const Operation& op) { return Refs{part(op, 1)}; }},
      {Builtin::REAL, [](const Operation& op) { return Refs{part(op, 0)}; }},
      {Builtin::RFFT2D, rfft_2d},
  };
}

}  // namespace ulna::tflite
