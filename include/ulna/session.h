#pragma once

#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "ulna/graph.h"
#include "ulna/tensor.h"

namespace ulna {

/// The least precision in which a backend may compute a float model.
enum class Precision { fp32, fp16, bf16 };

struct Options {
  /// Backends in order of preference. A node that none of them takes goes to "cpu", then "reference".
  std::vector<std::string> backends = {"cpu"};
  /// The most threads that one run uses, the caller's included. 0 means every CPU that the process may use,
  /// or where cores differ, the big ones.
  int threads = 0;
  Precision precision = Precision::fp32;
  /// Makes it an error for a node to run on a backend that `backends` does not name.
  bool strict = false;
};

/// A model that is ready to run. Many threads may call `run` at once; on a model with state they take turns.
class Session {
 public:
  /// Optimizes the graph and, if its shapes are all known, compiles it. Otherwise each new set of input
  /// shapes is compiled when `run` first meets it.
  explicit Session(const Graph& graph, const Options& options = {});
  Session(Session&&) noexcept;
  Session& operator=(Session&&) noexcept;
  ~Session();

  std::span<const Port> inputs() const noexcept;
  std::span<const Port> outputs() const noexcept;

  /// Runs the model on inputs given in its own order, which are read in place. A quantized input holds
  /// stored integers; its tensor need not repeat the model's quantization.
  std::vector<Tensor> run(std::span<const Tensor> inputs) const;
  std::vector<Tensor> run(std::initializer_list<Tensor> inputs) const {
    return run(std::span(inputs.begin(), inputs.size()));
  }
  /// Runs into the caller's tensors, which must have the outputs' element types and shapes, and overlap
  /// neither each other nor an input.
  void run(std::span<const Tensor> inputs, std::span<const Tensor> outputs) const;

  /// Returns the model's variables and recurrent state to their first values.
  void reset_state();
  /// A session with fresh state that shares this one's weights and compiled plans.
  Session clone() const;

 private:
  friend Internals;
  class Impl;
  explicit Session(std::unique_ptr<Impl> impl);
  std::unique_ptr<Impl> impl_;
};

}  // namespace ulna
