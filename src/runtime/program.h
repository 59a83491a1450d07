#pragma once

#include "runtime/plan_cache.h"
#include "runtime/stages.h"

namespace ulna::runtime {

/// Something that turns tensors into tensors: a whole graph, or a stage of one.
class Program {
 public:
  virtual ~Program() = default;

  /// The results may share memory with the inputs or with constants. New ones count against the memory limit.
  virtual std::vector<Tensor> run(ir::Tensors inputs, Workspace& workspace) const = 0;
  virtual bool has_stages() const { return true; }
  /// The one plan that a run on `inputs` would follow; null if there are stages.
  virtual std::shared_ptr<const Plan> single_plan(ir::Tensors /*inputs*/) const { return nullptr; }
};

/// Prepares an optimized graph, whose shapes may be open, to run. `environment` must outlive the result.
std::unique_ptr<const Program> make_program(const ir::Graph& graph, const Environment& environment,
                                            Inputs inputs = Inputs::of_a_model);

}  // namespace ulna::runtime
