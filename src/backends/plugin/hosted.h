// Kernels that the program itself supplies, as nodes of its graph.
#pragma once

#include "compiler/backend.h"
#include "ops/common.h"

namespace ulna::plugin {

/// A node that carries the code that computes it. Its shapes are fixed.
struct Hosted {
  using Buffers = std::span<const compiler::Buffer>;

  static constexpr std::string_view name = "Hosted";
  /// Two such nodes cannot be compared, so they are never merged.
  static constexpr bool is_random = true;
  /// What reports call its step.
  std::string title;
  ir::Types results;
  /// It may be called from several threads at once.
  std::function<void(Buffers inputs, Buffers outputs)> kernel;
  ULNA_FIELDS(title)

  ir::Types infer(ir::Inputs) const { return results; }
};

/// What `Options::backends` must name for such nodes to run.
inline constexpr std::string_view hosted_backend = "hosted";

std::unique_ptr<compiler::Backend> make_hosted_backend();

}  // namespace ulna::plugin
