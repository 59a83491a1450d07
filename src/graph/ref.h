// Handles on the values of a graph that is being built, and lists of operands.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "core/shape.h"
#include "ulna/tensor.h"

namespace ulna::ir {

class Graph;
struct Node;

using ValueId = std::int32_t;
using NodeId = std::int32_t;
/// Stands for an optional operand that is left out, or a value that no node makes.
inline constexpr std::int32_t none = -1;

/// A value of a graph. The default is an operand that is left out: false in a condition, and an error to use.
class Ref {
 public:
  Ref() = default;
  Ref(Graph& graph, ValueId id) : graph_(&graph), id_(id) {}

  explicit operator bool() const { return id_ != none; }
  bool operator==(const Ref& other) const { return id_ == other.id_; }
  Graph& graph() const;
  ValueId id() const { return id_; }

  const TensorType& type() const;
  DType dtype() const { return type().dtype; }
  const Shape& shape() const { return type().shape; }
  int rank() const { return shape().rank(); }
  const Quantization& quantization() const { return type().quantization; }

  /// The value's elements; an absent tensor unless it is a constant.
  const Tensor& constant() const;
  bool is_constant() const { return *this && constant(); }
  /// The elements, if this is a constant. Throws if it is not of an integer type.
  std::optional<Ints> integers() const;
  /// The real number, if this is a constant with one element.
  std::optional<double> scalar() const;

  /// The node that makes this value, or null for an input or a constant.
  const Node* producer() const;
  /// The producer's operand, which is absent if it has none at `index`.
  Ref operand(std::size_t index) const;

 private:
  Graph* graph_ = nullptr;
  ValueId id_ = none;
};

using Refs = std::vector<Ref>;

/// A view of an operator's operands. Those past the end read as absent, so that optional ones need no care.
template <typename T>
class Operands : public std::span<const T> {
 public:
  using std::span<const T>::span;
  Operands(std::span<const T> operands) : std::span<const T>(operands) {}

  const T& operator[](std::size_t index) const {
    static const T absent;
    return index < this->size() ? this->data()[index] : absent;
  }
};

using Inputs = Operands<Ref>;
using Tensors = Operands<Tensor>;
using Types = std::vector<TensorType>;

}  // namespace ulna::ir
