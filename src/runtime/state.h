#pragma once

#include "runtime/kv_cache.h"
#include "runtime/model.h"

namespace ulna::runtime {

/// What one session carries from run to run, as "passes/state_layout.h" describes it. A run is `bind`, then
/// `prepare_for` a plan or `adopt` a program's results, and then `commit`. Only that last step changes what
/// later runs see, and if it throws it has changed nothing.
class State {
 public:
  /// `model` must outlive it.
  explicit State(const Model& model);

  void reset();

  /// The program's arguments, which borrow the inputs until `release`.
  ir::Tensors bind(ir::Tensors inputs);
  /// The tensors that the plan is to write. The caller fills in the first, which are the visible outputs.
  std::span<Tensor> prepare_for(const Plan& plan);
  /// Copies the results that follow the visible outputs.
  void adopt(ir::Tensors hidden);
  void commit();
  /// The error of a run, with any guess at the state's shape that may be its cause.
  Error explain(const Error& error) const;
  /// Lets go of the caller's tensors.
  void release() noexcept;

 private:
  /// One of a cache's results from the run at hand.
  struct Update {
    std::int64_t count;
    std::span<const std::int64_t> starts;
    std::int64_t length;
  };

  const std::vector<passes::StateSlot>& slots() const { return model_.state.slots; }
  Tensor& argument(std::size_t slot) { return arguments_[model_.inputs.size() + slot]; }
  Tensor& result(std::size_t hidden) { return results_[model_.outputs.size() + hidden]; }

  void start(std::size_t slot, ir::Tensors inputs);
  void check_batch(std::size_t slot, ir::Tensors inputs) const;
  void bind_cache(std::size_t slot);
  Tensor padded(std::size_t index, const Tensor& input);
  void make_result(std::size_t hidden, const TensorType& type);
  bool is_kept(std::size_t slot);
  void check_replacement(std::size_t slot);
  Update update_of(std::size_t slot, std::size_t cache);

  const Model& model_;
  const compiler::MemoryBudget& memory_;
  /// Until a run has succeeded, the state takes its open sizes from each run's inputs.
  bool has_run_ = false;
  /// A state that is no cache lives among the arguments, and swaps with its result.
  std::vector<Tensor> arguments_;
  std::vector<Tensor> results_;
  /// These have an entry for each slot.
  std::vector<std::optional<KvCache>> caches_;
  std::vector<bool> is_padded_;
  /// This has one for each padded input.
  std::vector<Tensor> paddings_;
};

}  // namespace ulna::runtime
