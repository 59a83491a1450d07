#pragma once

#include "compiler/shape_program.h"
#include "runtime/plan.h"

namespace ulna::runtime {

/// What a new plan is made for.
struct PlanRequest {
  ir::Types input_types;
  /// A tensor for each input whose elements decide a shape.
  std::vector<Tensor> known_inputs;
  /// For the constants that are folded.
  ir::Graph::Allocator allocator;
};

/// A graph that is specialised, partitioned and prepared. It serves all the input shapes that would lead to
/// the same nodes on the same backends. Most models need one, and a decoder needs another for an empty cache.
/// It lives as long as one of its plans does.
class Preparation : public std::enable_shared_from_this<Preparation> {
 public:
  /// Prepares `graph`, and gives the first plan.
  static std::shared_ptr<const Plan> make(const ir::Graph& graph, const PlanRequest& request,
                                          const Environment& environment);

  /// Null if the request needs another preparation.
  std::shared_ptr<const Plan> reshape(const PlanRequest& request) const;

  /// The open graph.
  const ir::Graph& graph() const { return program_.graph(); }
  const std::deque<PreparedPart>& parts() const { return parts_; }
  const Environment& environment() const { return environment_; }

 private:
  Preparation(compiler::ShapeProgram program, Partition& partition, const Environment& environment,
              const compiler::CompileContext& context);

  compiler::ShapeProgram program_;
  std::deque<PreparedPart> parts_;
  const Environment& environment_;
  bool has_failures_;
  bool is_lean_;
  std::size_t overflows_;
};

}  // namespace ulna::runtime
