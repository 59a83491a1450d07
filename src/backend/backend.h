// What the runtime asks of a backend. A backend is given whole subgraphs whose shapes are static, so it owns
// its fusion, layout and memory.
#pragma once

#include <chrono>
#include <set>
#include <stop_token>

#include "backend/weight_store.h"
#include "graph/graph.h"

namespace ulna {
struct Options;
}

namespace ulna::backend {

/// Whether a backend takes a node.
struct Support {
  /// Why not; empty if it does.
  std::string refusal;

  explicit operator bool() const { return refusal.empty(); }
};

struct CompileContext {
  /// `threads` is already the number that a run will have.
  const Options& options;
  WeightStore& weights;
};

/// One call of a kernel, as reports show it.
struct StepInfo {
  std::string kernel;
  ir::Origins origins;
  /// Arithmetic as the model defines it, a multiply-add counting as 2.
  std::int64_t operations = 0;
  bool integer = false;
  std::int64_t bytes = 0;
};

struct Description {
  std::vector<StepInfo> steps;
  std::size_t workspace_size = 0;
  /// What the user should know, such as an option that had no effect.
  std::set<std::string> notes;
};

enum class Device { host };

/// Where a dense tensor lies. Its type is that of the compiled graph's input or output.
struct Buffer {
  std::byte* data = nullptr;
  Device device = Device::host;
};

class StepListener {
 public:
  virtual ~StepListener() = default;
  /// `step` is a position in `Description::steps`.
  virtual void on_step(std::size_t step, std::chrono::duration<double> time) = 0;
};

struct RunContext {
  /// `Description::workspace_size` bytes, aligned to `memory_alignment`, with nothing left from earlier runs.
  std::byte* workspace;
  /// Inputs are never written, and outputs overlap nothing.
  std::span<const Buffer> inputs;
  std::span<const Buffer> outputs;
  const std::stop_token& stop;
  StepListener* listener = nullptr;
};

/// A compiled subgraph. It is immutable, so that many threads can run it, each with a workspace of its own.
class Executable {
 public:
  virtual ~Executable() = default;
  virtual const Description& describe() const = 0;
  virtual void run(const RunContext& context) const = 0;
};

class Backend {
 public:
  virtual ~Backend() = default;
  virtual std::string_view name() const = 0;
  virtual Support supports(const ir::Graph& graph, const ir::Node& node) const = 0;
  /// Every node of `graph` is one that the backend supports, and its outputs are distinct results of nodes.
  /// An `unsupported` or `device` error sends the nodes on to the next backend.
  virtual std::unique_ptr<const Executable> compile(const ir::Graph& graph,
                                                    const CompileContext& context) const = 0;
};

/// For backends on the host: calls `run_step(index)` for each step, minding the stop token and the listener.
void run_steps(std::size_t count, const RunContext& context, const auto& run_step) {
  for (std::size_t step = 0; step < count; ++step) {
    if (context.stop.stop_requested()) fail(ErrorKind::limit, "the run was stopped");
    if (context.listener == nullptr) {
      run_step(step);
    } else {
      const auto start = std::chrono::steady_clock::now();
      run_step(step);
      context.listener->on_step(step, std::chrono::steady_clock::now() - start);
    }
  }
}

/// The origins, operations and bytes of a step that computes just `node`.
StepInfo describe_node(const ir::Graph& graph, const ir::Node& node, std::string kernel);

}  // namespace ulna::backend
