#pragma once

#include <mutex>

#include "runtime/preparation.h"

namespace ulna::runtime {

/// A graph that runs straight through once its input shapes, and the elements of its deciding inputs, are
/// known; and the plans for those that it met last.
class PlanCache {
 public:
  /// Compiles at once if there is only one plan to have.
  PlanCache(ir::Graph graph, std::vector<bool> deciding, const Environment& environment);

  std::shared_ptr<const Plan> plan_for(ir::Tensors inputs) const;

 private:
  struct Compiled {
    std::shared_ptr<const Plan> plan;
    /// What it alone keeps alive.
    std::size_t bytes = 0;
  };

  /// A key is the number of overflows so far, each input's rank and dimensions, and the bytes of the deciding
  /// ones.
  void visit_key(ir::Tensors inputs, const auto& visit) const;
  std::shared_ptr<const Plan> find(ir::Tensors inputs) const;
  std::shared_ptr<const Plan> try_reshaping(const PlanRequest& request) const;
  Compiled compile(ir::Tensors inputs, const ir::Types& types) const;

  ir::Graph graph_;
  std::vector<bool> deciding_;
  const Environment& environment_;
  std::shared_ptr<const Plan> only_plan_;
  PlanStore::Shelf shelf_;
  mutable std::mutex mutex_;
  /// Most recently used first.
  mutable std::vector<std::weak_ptr<const Preparation>> preparations_;
};

}  // namespace ulna::runtime
