// What the kernels that sum products with weights share on the host: the counterpart of window.cl and
// sums.cl.
#pragma once

#include "backends/opencl/accessors.h"
#include "compiler/weight_view.h"
#include "ops/window.h"

namespace ulna::opencl {

/// A window over the node's first operand.
class Geometry {
 public:
  /// For a transposed convolution, `slides` run from the node's result to its operand.
  Geometry(const Lowering& lowering, const ir::Node& node, const ops::Slides& slides,
           bool is_transposed = false);
  Geometry(const Sizes& x, const Sizes& y, const ops::Slides& slides, bool is_transposed = false);

  void define(Kernel& kernel) const;
  Size before(int axis) const { return padding(axis).derive(slides[axis].before, 0); }
  Size after(int axis) const { return padding(axis).derive(slides[axis].after, 1); }
  /// Whether a tap may fall outside the input.
  bool overhangs(int axis) const;
  std::int64_t taps() const { return slides[0].size * slides[1].size * slides[2].size; }
  Size output_pixels() const { return images * output[0] * output[1] * output[2]; }

  ops::Slides slides;
  bool is_transposed;
  Size images;
  std::array<Size, 3> input{1, 1, 1};
  std::array<Size, 3> output{1, 1, 1};

 private:
  /// Padding that keeps the size depends on it only where there is a stride.
  Size padding(int axis) const { return slides[axis].stride > 1 ? input[axis] : Size(); }
};

/// Each output pixel reads just the input pixel at its own place.
bool is_pointwise(const ops::Slides& slides);

/// For kernels with a work-item for each vector of a row.
inline int width_for(Size row) { return row.value % 4 == 0 ? 4 : 1; }

/// Why a window's numbers do not suit 32-bit kernels; empty if they do.
std::string refuse_window(const ops::Slides& slides);

using compiler::WeightView;

/// Each element less its zero point, and if `as_reals` times its scale.
std::vector<float> centred_weights(const Tensor& weights, bool as_reals);

/// From one row of a packed matrix to the next.
inline std::int64_t packed_stride(std::int64_t columns) { return round_up<std::int64_t>(columns, 4); }
/// As [groups, depth, packed stride] of `dtype`: real numbers, or integers less their zero points.
Table pack_weights(Lowering& lowering, const WeightView& weights, DType dtype);
/// As [groups, depth / 4, packed stride] words of signed bytes, which have this zero point.
Table pack_words(Lowering& lowering, const WeightView& weights, std::int32_t zero_point);
/// As halves or as such bytes, in the order of product_nvidia.cl.
Constant pack_for_tensor_cores(Lowering& lowering, const WeightView& weights, DType dtype,
                               std::int32_t zero_point = 0);

/// The operands, sums and last step of a node whose operands are x, weights and a bias.
class Sums {
 public:
  Sums(Lowering& lowering, const ir::Node& node, std::int64_t depth, const ops::Bounds& bounds);

  bool are_integers() const { return are_integers_; }
  bool are_narrow() const { return are_narrow_; }
  std::int64_t sum_bytes() const { return are_long_ ? 8 : 4; }
  /// The type in which to pack constant weights.
  DType weight_dtype() const;
  /// The bias if it is a constant, which the caller must then add itself. Otherwise nothing.
  Tensor take_constant_bias();
  /// Defines what sums.cl needs, for results in rows that `access` suits.
  void define(KernelWriter& kernel, Access access) const;

  // The same arithmetic, for sums that are part of an expression.
  std::string multiply_add(Expression& code, const std::string& x, const std::string& w,
                           const std::string& sum) const;
  /// The node's results for the sums of these channels. The results must not be plain 32-bit sums.
  Lanes finish(Expression& code, Lanes sums, const Run& channels) const;

 private:
  std::string_view sum_type() const { return are_long_ ? "long" : are_integers_ ? "int" : "float"; }

  Lowering& lowering_;
  const ir::Node& node_;
  ir::ValueId bias_;
  ops::Bounds bounds_;
  bool are_integers_;
  bool are_narrow_;
  bool are_long_ = false;
  Table multipliers_{};
};

/// Why the operands of such a node are of no types that the kernels take; empty if they are.
std::string refuse_sums(const ir::Graph& graph, const ir::Node& node);

}  // namespace ulna::opencl
