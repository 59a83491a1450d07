// What the runtime asks of a backend. A backend is given whole subgraphs, so it owns its fusion, layout and
// memory. It prepares each once, with its dimensions open, and then reshapes it for each set of input shapes.
#pragma once

#include <chrono>
#include <set>

#include "compiler/dims.h"
#include "compiler/half_overflow.h"
#include "compiler/weight_store.h"
#include "core/device_memory.h"
#include "graph/graph.h"
#include "passes/target.h"

namespace ulna {
struct Options;
struct RunOptions;
}  // namespace ulna

namespace ulna::compiler {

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
  /// The memory limit is tight, so that kernels should be chosen for their size rather than their speed.
  bool lean = false;
  /// These nodes must be computed in fp32, whatever the precision.
  Overflowed overflowed = {};
};

/// One call of a kernel, as reports show it.
struct StepInfo {
  std::string kernel;
  ir::Origins origins;
  /// Arithmetic as the model defines it, a multiply-add counting as 2.
  std::int64_t operations = 0;
  bool integer = false;
  std::int64_t bytes = 0;
  /// How much of the workspace is in use meanwhile.
  std::size_t live_bytes = 0;
};

struct Description {
  std::vector<StepInfo> steps;
  std::size_t workspace_size = 0;
  std::size_t device_workspace_size = 0;
  /// What the user should know, such as an option that had no effect.
  std::set<std::string> notes;
};

/// Where a dense tensor lies. Its type is that of the compiled graph's input or output.
struct Buffer {
  std::byte* data = nullptr;
  /// In place of `data`, if the executable `takes` it.
  const DeviceMemory* device = nullptr;
};

/// Says whether the caller still wants a run's results.
class Stop {
 public:
  Stop() = default;
  explicit Stop(const RunOptions* options) : options_(options) {}

  /// Throws a `cancelled` error if not.
  void check() const {
    if (options_ != nullptr) check_options();
  }

 private:
  void check_options() const;

  const RunOptions* options_ = nullptr;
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
  Stop stop;
  StepListener* listener = nullptr;
};

/// A compiled subgraph. It is immutable, so that many threads can run it, each with a workspace of its own.
class Executable {
 public:
  virtual ~Executable() = default;
  virtual const Description& describe() const = 0;
  /// Unlike the rest of the description, this is needed for every plan.
  virtual std::size_t workspace_size() const { return describe().workspace_size; }
  virtual void run(const RunContext& context) const = 0;
  /// Whether it can read and write such memory in place.
  virtual bool takes(const DeviceMemory&) const { return false; }
};

/// A subgraph that is fused and packed, with its dimensions still open. It is immutable.
class Prepared {
 public:
  virtual ~Prepared() = default;
  /// Computes sizes, tiles and offsets. The result may refer to this object, but not to `dims`.
  virtual std::unique_ptr<const Executable> reshape(const Dims& dims) const = 0;
};

class Backend {
 public:
  virtual ~Backend() = default;
  virtual std::string_view name() const = 0;
  /// Which operators the passes may make, if this is the first backend.
  virtual passes::Target target() const { return passes::Target::any; }
  /// Memory for state, that its executables read and write in place. Null if that is the host's.
  virtual std::shared_ptr<const DeviceMemory> allocate(std::size_t /*size*/) const { return nullptr; }
  /// `graph` has static shapes. It may hold no more than the node and its operands.
  virtual Support supports(const ir::Graph& graph, const ir::Node& node) const = 0;
  /// Whether a part of a model, between parts on other backends, gains more than it costs to hand over.
  virtual Support is_worth_taking(const ir::Graph& /*open_part*/, const Dims& /*dims*/) const { return {}; }
  /// Every node of `graph` is one that the backend supports, and its outputs are distinct results of nodes.
  /// It is open, and outlives the result. An `unsupported` or `device` error, here or from `reshape`, sends
  /// the nodes on to the next backend.
  virtual std::unique_ptr<const Prepared> prepare(const ir::Graph& graph, Sample& sample,
                                                  const CompileContext& context) const = 0;
};

/// A backend that has nothing to prepare, because all its work depends on the sizes.
class PerShapeBackend : public Backend {
 public:
  std::unique_ptr<const Prepared> prepare(const ir::Graph& graph, Sample& sample,
                                          const CompileContext& context) const final;
  /// `graph` has static shapes.
  virtual std::unique_ptr<const Executable> compile(const ir::Graph& graph,
                                                    const CompileContext& context) const = 0;
};

/// For backends on the host: calls `run_step(index)` for each step, minding the stop and the listener.
void run_steps(std::size_t count, const RunContext& context, const auto& run_step) {
  for (std::size_t step = 0; step < count; ++step) {
    context.stop.check();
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

}  // namespace ulna::compiler
