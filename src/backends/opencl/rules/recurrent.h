#pragma once

#include "ops/recurrent.h"

namespace ulna::opencl {

/// An LSTM whose input has been multiplied by its weights, which is done for all steps at once. Its operands
/// are an Lstm's, with x as [time, batch, 4 * units] and without the input weights.
struct LstmRecurrence {
  static constexpr std::string_view name = "LstmRecurrence";
  ops::Lstm lstm;
  ULNA_FIELDS(lstm)

  ir::Types infer(ir::Inputs in) const;
};

/// The same for a GRU, with x as [time, batch, 3 * units].
struct GruRecurrence {
  static constexpr std::string_view name = "GruRecurrence";
  ops::Gru gru;
  ULNA_FIELDS(gru)

  ir::Types infer(ir::Inputs in) const;
};

}  // namespace ulna::opencl
