#pragma once

#include "passes/state_layout.h"
#include "runtime/fallback_watch.h"
#include "runtime/program.h"
#include "runtime/result_pool.h"
#include "runtime/workspace_pool.h"
#include "ulna/graph.h"

namespace ulna::runtime {

/// What a session shares with its clones: all but the state.
class Model {
 public:
  Model(const ir::Graph& graph, const Options& options);

  /// Throw unless the tensors suit the model's visible inputs, or outputs of these very types.
  void check_inputs(ir::Tensors tensors) const;
  void check_outputs(std::span<const TensorType> types, ir::Tensors given_inputs, ir::Tensors tensors) const;

  struct Observed {
    std::string node;
    std::string value;
  };

  const Environment environment;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<Observed> observed;
  passes::StateLayout state;
  /// Takes the inputs and then the state. Gives the outputs, what is observed, and the state.
  std::unique_ptr<const Program> program;
  mutable WorkspacePool workspaces{environment.memory()};
  const std::shared_ptr<ResultPool> results = std::make_shared<ResultPool>(environment.memory());
  mutable FallbackWatch fallback_watch;

 private:
  void prepare(const ir::Graph& source);
};

}  // namespace ulna::runtime
