#pragma once

#include <chrono>
#include <functional>
#include <future>
#include <initializer_list>
#include <memory>
#include <span>
#include <stop_token>
#include <vector>

#include "ulna/graph.h"
#include "ulna/options.h"
#include "ulna/tensor.h"

namespace ulna {

enum class Priority { low, normal, high };

/// For one run. A run that is stopped or late throws an Error of the kind `cancelled`, and leaves the state
/// as it was.
struct RunOptions {
  std::stop_token stop = {};
  std::chrono::steady_clock::time_point deadline = std::chrono::steady_clock::time_point::max();
  /// Is asked between steps, on the thread that runs them.
  std::function<bool()> should_stop = {};
  /// Its place in the queue of `run_async`.
  Priority priority = Priority::normal;
};

/// A model that is ready to run. Many threads may call `run` at once; on a model with state they take turns.
class Session {
 public:
  /// Optimizes the graph and, if its shapes are all known, compiles it. Otherwise each new set of input
  /// shapes is compiled when `run` first meets it.
  explicit Session(const Graph& graph, const Options& options = {});
  Session(Session&&) noexcept;
  Session& operator=(Session&&) noexcept;
  /// Does not wait: runs that `run_async` has taken keep what they need alive, and finish.
  ~Session();

  std::span<const Port> inputs() const noexcept;
  std::span<const Port> outputs() const noexcept;

  /// Runs the model on inputs given in its own order, which are read in place. A quantized input holds
  /// stored integers; its tensor need not repeat the model's quantization.
  std::vector<Tensor> run(std::span<const Tensor> inputs, const RunOptions& options = {}) const;
  std::vector<Tensor> run(std::initializer_list<Tensor> inputs, const RunOptions& options = {}) const {
    return run(std::span(inputs.begin(), inputs.size()), options);
  }
  /// Runs into the caller's tensors, which must have the outputs' element types and shapes, and overlap
  /// neither each other nor an input.
  void run(std::span<const Tensor> inputs, std::span<const Tensor> outputs,
           const RunOptions& options = {}) const;

  /// Is given a run's outputs, or what it threw. It is called on a thread of Ulna's, and must not throw.
  using Callback = std::function<void(std::vector<Tensor> outputs, std::exception_ptr error)>;

  /// Queues a run. While 256 runs of the process are waiting, this throws a `limit` error. Runs of a session
  /// with state happen in the order of the calls.
  std::future<std::vector<Tensor>> run_async(std::vector<Tensor> inputs,
                                             const RunOptions& options = {}) const;
  void run_async(std::vector<Tensor> inputs, const RunOptions& options, Callback callback) const;

  /// Returns the state, and the model's own variables, to their first values.
  void reset_state();
  /// A session with fresh state that shares this one's weights and compiled plans.
  Session clone() const;

 private:
  friend Internals;
  class Impl;
  explicit Session(std::shared_ptr<Impl> impl);
  std::shared_ptr<Impl> impl_;
};

}  // namespace ulna
