#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "ulna/tensor.h"

namespace ulna {

namespace ir {
class Graph;
}
struct Internals;

/// A model's input or output.
struct Port {
  std::string name;
  TensorType type;
};

/// A tensor that a Graph will compute. The functions in "ulna/operators.h" make new ones.
class Value {
 public:
  /// No value: stands for an optional operand that is left out.
  Value() = default;

  TensorType type() const;

 private:
  friend Internals;
  std::shared_ptr<ir::Graph> graph_;
  std::int32_t id_ = -1;
};

/// A model: loaded from a file, or built value by value. Copies of a Graph are the same graph. A Session
/// takes a snapshot, so later changes do not reach it.
class Graph {
 public:
  Graph();

  /// Declares the next input. Dimensions may be `ulna::any`.
  Value input(std::string name, DType dtype, const Shape& shape, const Quantization& quantization = {});
  /// Shares the tensor's elements, which must not change afterwards.
  Value constant(Tensor tensor);
  /// Declares the next output.
  void output(std::string name, const Value& value);

  std::vector<Port> inputs() const;
  std::vector<Port> outputs() const;

 private:
  friend Internals;
  std::shared_ptr<ir::Graph> graph_;
};

}  // namespace ulna
