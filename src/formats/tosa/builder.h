// Collects TOSA operators, and writes them as a file.
#pragma once

#include <deque>
#include <set>

#include "ops/common.h"

namespace ulna::tosa {

/// The operators that Ulna emits, with the format's numbers.
// clang-format off
enum class Op : std::uint8_t {
  argmax = 1, avg_pool2d, conv2d, conv3d, depthwise_conv2d,
  matmul = 7, max_pool2d,
  transpose_conv2d = 10, clamp, erf, sigmoid, tanh, add, arithmetic_right_shift, bitwise_and, bitwise_or,
  bitwise_xor, intdiv, logical_and, logical_left_shift,
  logical_or = 24, logical_xor, maximum, minimum, mul,
  sub = 30, table, abs, bitwise_not, ceil, clz, cos, exp, floor, log, logical_not, negate, reciprocal, rsqrt,
  sin, select, equal, greater, greater_equal, reduce_all, reduce_any, reduce_max, reduce_min, reduce_product,
  reduce_sum, concat, pad, reshape, reverse, slice, tile, transpose, gather,
  resize = 64, cast, rescale, constant, identity,
  const_shape = 75,
};
// clang-format on

/// The limits of TOSA's level 8K, to which files keep.
inline constexpr int most_axes = 6;
inline constexpr std::size_t most_operands = 64;
inline constexpr std::int64_t widest_window = 8192;

/// Each operator has a few of these.
struct Attributes {
  int axis = 0;
  Ints permutation = {};
  Ints kernel = {};
  /// Before and after, for one axis and then the next.
  Ints pad = {};
  Ints stride = {};
  Ints dilation = {};
  /// In stored values.
  ops::Bounds bounds = {};
  bool bilinear = false;
  bool input_unsigned = false;
  bool output_unsigned = false;
};

class Builder;

/// A tensor of the file. It is boolean, i8, i16, i32, f16 or f32, and has no quantization.
struct Term {
  Builder* builder = nullptr;
  std::size_t id = 0;
  DType dtype = DType::f32;
  Shape shape = {};

  int rank() const { return shape.rank(); }
  /// The elements; an absent tensor unless this is a constant.
  const Tensor& constant() const;
};

class Builder {
 public:
  /// A name that is taken gets a number after it.
  Term input(const std::string& name, DType dtype, const Shape& shape);
  void output(const std::string& name, Term value);

  /// Constants that no operator reads are left out of the file.
  Term constant(const Tensor& elements);
  Term list(const Ints& values);
  Term add(Op op, const std::vector<Term>& operands, DType dtype, const Shape& shape,
           Attributes attributes = {});

  std::string finish();

 private:
  friend Term;
  class Writer;

  struct Value {
    TensorType type;
    Tensor constant = {};
    std::string name = {};
    bool is_read = false;
  };

  struct Operator {
    Op op;
    std::vector<std::size_t> operands;
    std::size_t result;
    Attributes attributes;
  };

  Term add_value(Value value);
  std::string unique_name(const std::string& wanted);

  std::deque<Value> values_;
  std::vector<Operator> operators_;
  std::vector<std::size_t> inputs_;
  std::vector<std::size_t> outputs_;
  std::set<std::string> names_;
};

}  // namespace ulna::tosa
