#pragma once

#include "runtime/state.h"
#include "ulna/session.h"

namespace ulna {

class Session::Impl {
 public:
  explicit Impl(std::shared_ptr<const runtime::Model> model);

  const std::shared_ptr<const runtime::Model>& model() const { return model_; }

  /// Runs into `outputs` if there are any, and otherwise returns new tensors.
  std::vector<Tensor> run(ir::Tensors inputs, std::optional<ir::Tensors> outputs, const RunOptions& options);
  void reset_state();
  /// `inputs`, checked and on the host, and then a copy of the present state.
  std::vector<Tensor> arguments_for(ir::Tensors inputs);

 private:
  std::vector<Tensor> run_without_state(ir::Tensors inputs, std::optional<ir::Tensors> outputs,
                                        runtime::Workspace& workspace) const;
  std::vector<Tensor> run_with_state(ir::Tensors inputs, std::optional<ir::Tensors> outputs,
                                     runtime::Workspace& workspace);
  std::shared_ptr<const runtime::Plan> direct_plan(ir::Tensors arguments) const;
  std::vector<Tensor> run_program(ir::Tensors arguments, runtime::Workspace& workspace) const;
  std::vector<Tensor> deliver(std::vector<Tensor> results, ir::Tensors inputs,
                              std::optional<ir::Tensors> outputs) const;

  std::shared_ptr<const runtime::Model> model_;
  std::timed_mutex state_mutex_;
  runtime::State state_;
};

}  // namespace ulna
