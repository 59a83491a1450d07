#pragma once

#include "runtime/program.h"
#include "ulna/session.h"

namespace ulna {
namespace runtime {

/// What a session shares with its clones: all but the state.
class Model {
 public:
  Model(const ir::Graph& graph, const Options& options);

  /// Lends a workspace for as long as it lives.
  class Loan {
   public:
    explicit Loan(const Model& model);
    Loan(const Loan&) = delete;
    Loan& operator=(const Loan&) = delete;
    ~Loan();

    Workspace& operator*() { return held_.front(); }

   private:
    const Model& model_;
    std::list<Workspace> held_;
  };

  /// Throws unless the tensors suit the model's visible inputs.
  void check_inputs(ir::Tensors tensors) const;

  const std::vector<Port> inputs;
  const std::vector<Port> outputs;
  const std::vector<Tensor> first_state;
  /// What the graph declares for its state, which may be open.
  const std::vector<Shape> state_shapes;
  const Environment environment;
  const std::unique_ptr<const Program> program;

 private:
  mutable std::mutex mutex_;
  /// A list, so that lending and returning allocate nothing.
  mutable std::list<Workspace> idle_workspaces_;
};

}  // namespace runtime

class Session::Impl {
 public:
  explicit Impl(std::shared_ptr<const runtime::Model> model);

  const std::shared_ptr<const runtime::Model>& model() const { return model_; }

  /// Runs into `outputs` if there are any, and otherwise returns new tensors.
  std::vector<Tensor> run(ir::Tensors inputs, std::optional<ir::Tensors> outputs);
  void reset_state();
  /// `inputs`, checked, and then a copy of the present state.
  std::vector<Tensor> arguments_for(ir::Tensors inputs);

 private:
  std::vector<Tensor> run_with_state(ir::Tensors inputs, std::optional<ir::Tensors> outputs,
                                     runtime::Workspace& workspace);

  std::shared_ptr<const runtime::Model> model_;
  std::mutex state_mutex_;
  /// The visible inputs or outputs of the run in progress, and then the state before it or after it. The two
  /// states swap once a run has succeeded.
  std::vector<Tensor> arguments_;
  std::vector<Tensor> results_;
};

}  // namespace ulna
