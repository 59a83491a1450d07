#pragma once

#include "ops/common.h"

namespace ulna::ops {

/// An LSTM with 8-bit activations and weights and a 16-bit cell, whose scale is a power of two.
///
///   operands   x as [batch, time, features]; the state, [batch, width]; the cell, [batch, units];
///              optionally a projection, [width, units], and its bias; then those of each gate
///   outputs    the state after each step, [batch, time, width]; the last state; the last cell
///
/// An input gate without weights is coupled to the forget gate.
struct IntegerLstm {
  static constexpr std::string_view name = "IntegerLstm";
  enum Operand { x, state, cell, projection, projection_bias, first_gate };
  enum Gate { input_gate, forget_gate, cell_gate, output_gate, gates };
  /// Weights are [units, features] and [units, width]; the others are [units], and optional.
  enum GateOperand { input_weights, state_weights, peephole, bias, norm_weights, gate_operands };

  static constexpr std::size_t position(int gate, GateOperand operand) {
    return first_gate + gate * static_cast<std::size_t>(gate_operands) + operand;
  }

  /// Real limits; 0 for none.
  float cell_clip = 0;
  float projection_clip = 0;
  /// For each gate, the scale of its sum before a layer norm.
  std::vector<double> sum_scales = {};
  /// How the cell's output is stored, before any projection.
  Quantization hidden = {};
  ULNA_FIELDS(cell_clip, projection_clip, sum_scales, hidden)

  Types infer(Inputs in) const;
  void reference(Tensors in, Tensors out) const;
};

}  // namespace ulna::ops
