#pragma once

#include <unordered_set>

#include "backends/opencl/tuner.h"

namespace ulna::opencl {

/// Chooses among a step's tiles in place of the tuner. For tests.
using TilePicker = std::function<Tile(std::span<const Tile>)>;

struct Compiler {
  std::shared_ptr<Executor> executor;
  /// What kernels are written for, which is the executor's own unless a test says otherwise.
  Device device;
  Tuner tuner;
  TilePicker pick_tile;
  /// Found when a quantized model first needs it.
  std::optional<std::optional<ByteDot>> byte_dot = {};
  /// The sources of the kernels that the device has agreed to launch.
  std::unordered_set<std::string> launched = {};

  std::unique_ptr<const compiler::Executable> compile(const ir::Graph& graph,
                                                      const compiler::CompileContext& context);
};

}  // namespace ulna::opencl
