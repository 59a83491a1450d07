#pragma once

#include <set>

#include "backends/cpu/packing/numbers.h"
#include "backends/cpu/packing/packer.h"
#include "compiler/backend.h"
#include "ulna/options.h"

namespace ulna::cpu {

/// True for an operand that is given, and is not a constant.
inline bool is_fed(const ir::Graph& graph, ir::ValueId value) {
  return value != ir::none && !compiler::is_constant(graph.value(value));
}

/// What tasks are prepared from.
struct Context {
  /// It is open, so the sizes that it leaves out must be asked of `sample`.
  const ir::Graph& graph;
  compiler::Sample& sample;
  Packer packer;
  Precision precision;
  /// Memory is short.
  bool lean;
  /// The graph is then a decoder's, which mostly takes a token at a time, and waits for its weights.
  bool has_kv_cache;
  /// What the user should know.
  std::set<std::string> notes = {};
  compiler::Overflowed overflowed = {};

  const Kernels& kernels() const { return packer.kernels; }
  /// A value's type as tasks find it in memory.
  TensorType type(ir::ValueId value) const { return type_in_memory(kernels(), graph.type(value)); }
  bool is_flipped(ir::ValueId value) const { return cpu::is_flipped(kernels(), graph.type(value)); }
  /// Absent unless the value is a constant.
  const Tensor& constant(ir::ValueId value) const { return sample.constant(value); }
};

}  // namespace ulna::cpu
