#pragma once

#include "core/arithmetic.h"
#include "graph/graph.h"

namespace ulna::opencl {

/// A number that goes into a kernel: as a constant if it is the same for all input shapes, and otherwise as
/// an argument, so that a new shape needs no new kernel.
struct Size {
  Size(std::int64_t value = 0, std::uint64_t symbol = 0) : value(value), symbol(symbol) {}

  std::int64_t value;
  /// 0 for a constant. Otherwise it stands for how the number came about, so that one argument serves all
  /// uses.
  std::uint64_t symbol;

  bool is_open() const { return symbol != 0; }
  bool is(std::int64_t constant) const { return !is_open() && value == constant; }
  /// Another number that is open if this one is.
  Size derive(std::int64_t other, std::uint64_t tag) const {
    return {other, is_open() ? mix(symbol, tag) : 0};
  }

  friend Size operator+(Size a, Size b) { return combine(a, b, a.value + b.value, 1); }
  friend Size operator-(Size a, Size b) { return combine(a, b, a.value - b.value, 2); }
  friend Size operator*(Size a, Size b) {
    return a.is(1) ? b : b.is(1) ? a : combine(a, b, a.value * b.value, 3);
  }
  friend Size operator/(Size a, Size b) { return b.is(1) ? a : combine(a, b, a.value / b.value, 4); }

  static std::uint64_t mix(std::uint64_t a, std::uint64_t b) {
    return ((a ^ a >> 29) * 0x9e3779b97f4a7c15 + b) * 2 + 1;
  }

 private:
  static Size combine(Size a, Size b, std::int64_t value, std::uint64_t operation) {
    const auto key = [](Size size) {
      return size.is_open() ? size.symbol : 2 * static_cast<std::uint64_t>(size.value);
    };
    return {value, a.is_open() || b.is_open() ? mix(mix(key(a), operation), key(b)) : 0};
  }
};

/// A value's dimensions.
class Sizes : public std::vector<Size> {
 public:
  Sizes(const ir::Graph& graph, ir::ValueId id) {
    const ir::Value& value = graph.value(id);
    for (int axis = 0; axis < value.type.shape.rank(); ++axis)
      emplace_back(value.type.shape[axis], value.variation.along(axis) ? Size::mix(id, axis) : 0);
  }

  int rank() const { return static_cast<int>(size()); }
  /// The product of the dimensions from `first` up to `end`.
  Size product(int first = 0, int end = Shape::max_rank) const {
    Size result = 1;
    for (int axis = first; axis < std::min(end, rank()); ++axis) result = result * (*this)[axis];
    return result;
  }
};

}  // namespace ulna::opencl
