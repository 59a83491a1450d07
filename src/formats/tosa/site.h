// A node that is being lowered, and how Ulna's types are held in TOSA's.
//
// TOSA's integers are all signed, and stop at 32 bits. So within a file a u8 is an i8 that is less by 128, as
// is its zero point, and an i64 is an i32. Nothing that could give an i64 beyond that range is lowered.
#pragma once

#include "formats/tosa/terms.h"
#include "formats/tosa/tosa.h"

namespace ulna::tosa {

/// What is added to a stored value as it is held.
inline int held_offset(DType dtype) { return dtype == DType::u8 ? -128 : 0; }
/// The elements in the type that holds them.
Tensor held_elements(const Tensor& tensor);
/// Of a type that has just one, or none.
std::int64_t held_zero_point(const TensorType& type);

/// True for quantized bytes and false for f32. Arithmetic on other real numbers is refused.
bool is_quantized(const TensorType& type);

/// Quantized bytes as i32, without the zero point and times `factor`.
Term centred(const Term& x, const TensorType& type, double factor = 1);
/// x - `zero_point`, times the multipliers, as quantized bytes within real bounds.
Term requantize(const Term& x, std::int64_t zero_point, const std::vector<double>& multipliers,
                const TensorType& result, const ops::Bounds& bounds = {});
/// The same real numbers, within bounds, in another type.
Term recode(const Term& x, const TensorType& from, const TensorType& to, const ops::Bounds& bounds = {});

/// The terms for a graph's values, by id.
using Terms = std::map<ir::ValueId, Term>;

class Site {
 public:
  Site(const ir::Graph& graph, const ir::Node& node, Builder& builder, Terms& terms)
      : result(graph.type(node.outputs.front())),
        constants(graph.constants_of(node)),
        builder(builder),
        graph_(graph),
        node_(node),
        terms_(terms) {}

  const TensorType& result;
  /// One for each operand: absent unless it is a constant.
  const std::vector<Tensor> constants;
  Builder& builder;

  bool has(std::size_t operand) const {
    return operand < constants.size() && node_.inputs[operand] != ir::none;
  }
  const TensorType& type(std::size_t operand) const { return graph_.type(node_.inputs[operand]); }
  Term operator[](std::size_t operand) const;
  /// The real numbers that an operand stands for, as f32.
  Term reals(std::size_t operand) const;

 private:
  const ir::Graph& graph_;
  const ir::Node& node_;
  Terms& terms_;
};

}  // namespace ulna::tosa
