#pragma once

#include "compiler/backend.h"
#include "runtime/plan_store.h"
#include "ulna/options.h"

namespace ulna::runtime {

/// What all the plans of one model are compiled with.
class Environment {
 public:
  /// Checks the options, and starts the backends that they name. A name may be that of one of the caller's
  /// `own`.
  explicit Environment(Options options, std::vector<std::unique_ptr<compiler::Backend>> own = {});

  const Options& options() const { return options_; }
  /// In order of preference. The user's come first, and the last resort is the reference.
  std::span<const std::unique_ptr<compiler::Backend>> backends() const { return backends_; }
  bool is_fallback(std::size_t backend) const { return backend >= named_backends_; }
  const compiler::MemoryBudget& memory() const { return memory_; }
  compiler::WeightStore& weights() const { return weights_; }
  PlanStore& plans() const { return plans_; }
  compiler::CompileContext compile_context() const;
  /// How many nodes have overflowed fp16. A plan from before the last of them must not run again.
  std::size_t overflows() const { return overflows_; }
  /// Calls `run` until no node overflows fp16. Each one that does is computed in fp32 from then on.
  decltype(auto) until_halves_suffice(const auto& run) const {
    while (true) {
      const std::size_t known = overflows();
      try {
        return run();
      } catch (const compiler::HalfOverflow& overflow) {
        keep_in_fp32(overflow.node());
        if (overflows() == known) throw;
      }
    }
  }
  /// The warning of the first overflow, if that has happened and has not been taken yet.
  std::optional<std::string> take_overflow_warning() const;

  /// Has later compiles spare memory. False if they do already, or if there is no limit to meet.
  bool try_going_lean() const;
  /// Tells the user's log. A warning is given once, however many plans it holds for.
  void log(Severity severity, const std::string& message) const;

 private:
  void keep_in_fp32(const std::string& node) const;

  Options options_;
  std::vector<std::unique_ptr<compiler::Backend>> backends_;
  std::size_t named_backends_ = 0;
  compiler::MemoryBudget memory_;
  mutable compiler::WeightStore weights_;
  mutable PlanStore plans_;
  mutable std::atomic<bool> lean_ = false;
  mutable std::mutex mutex_;
  mutable std::set<std::string> warnings_;
  mutable compiler::Overflowed overflowed_;
  mutable std::optional<std::string> overflow_warning_;
  /// The size of `overflowed_`, which runs read without the mutex.
  mutable std::atomic<std::size_t> overflows_ = 0;
};

}  // namespace ulna::runtime
