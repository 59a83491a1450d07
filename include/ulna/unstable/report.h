// What a model holds, what runs where and why, and where the time goes. Not a stable interface.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ulna/session.h"

namespace ulna::unstable {

/// How often each operator occurs in the model's file, under the format's own names.
std::map<std::string, int> operator_counts(const Graph& graph);

/// An input, a node or an output of the model, as its file has it.
struct NodeReport {
  /// A node's is as in `StepReport::nodes`.
  std::string label;
  bool is_port = false;
  /// The earlier entries that it reads, each with the type of what it reads.
  std::vector<std::pair<std::size_t, TensorType>> sources = {};
};

std::vector<NodeReport> nodes(const Graph& graph);

/// The outputs that a detection post-process makes, by their places among the model's.
struct DetectorOutputs {
  std::size_t boxes = 0;
  std::size_t classes = 0;
  std::size_t scores = 0;
  /// The background is not counted.
  std::size_t class_count = 0;
  /// Those three, and the count if it is an output.
  std::vector<std::size_t> all = {};
};

/// What a model's last operators tell about its outputs.
struct OutputRoles {
  std::vector<std::size_t> softmaxes;
  std::optional<DetectorOutputs> detector;
};

OutputRoles output_roles(const Graph& graph);

/// For each format, the operators that Ulna reads.
std::map<std::string, std::vector<std::string>> readable_operators();

/// One call of a kernel.
struct StepReport {
  std::string backend;
  std::string kernel;
  /// The model's nodes that this step computes, each as "name (OPERATOR)".
  std::vector<std::string> nodes;
  /// Why no backend that the user named took this step. Empty if one did.
  std::string fallback_reason;
  /// Arithmetic as the model defines it, a multiply-add counting as 2, and whether it is on 8-bit integers.
  std::int64_t operations = 0;
  bool integer = false;
  /// Bytes of inputs, weights and outputs.
  std::int64_t bytes = 0;
  /// The time in one run. Only `profile` fills it in.
  double seconds = 0;
  /// How much of the workspace is in use meanwhile.
  std::size_t live_bytes = 0;
};

struct PlanReport {
  std::vector<StepReport> steps;
  /// Memory that each concurrent run needs, beside its inputs and outputs.
  std::size_t workspace_bytes = 0;
  /// The same on a GPU, where all runs share it.
  std::size_t device_workspace_bytes = 0;
  /// Packed weights, which all runs share.
  std::size_t weight_bytes = 0;
  /// Things that the user should know, such as an option that had no effect.
  std::vector<std::string> notes;
};

/// The steps that a run on `inputs` takes. A model whose shapes or branches depend on data is run to find
/// out. The session's state is left as it was.
PlanReport plan(const Session& session, std::span<const Tensor> inputs);

/// As `plan`, with each step's median time over `runs` runs.
PlanReport profile(const Session& session, std::span<const Tensor> inputs, int runs);

/// Gives a warning once, after the first run in which `reference` took over a tenth of the time. So it does
/// after the first in which a value overflowed fp16.
std::optional<std::string> take_warning(const Session& session);

struct BackendReport {
  std::string name;
  std::string description;
  /// The variants that this machine can run, such as instruction sets, and the one that is used.
  std::vector<std::string> variants;
  std::string chosen_variant;
};

std::vector<BackendReport> backends();

/// The most threads that a run uses with these options.
int threads_for(const Options& options);

/// What one core can do at best, with the instruction set in use.
struct MachineLimits {
  double fp32_operations_per_second = 0;
  double int8_operations_per_second = 0;
  /// Reading a buffer that is too large for the core's own caches.
  double bytes_per_second = 0;
};

/// Times loops of independent instructions, for about a quarter of a second.
MachineLimits measure_limits();

}  // namespace ulna::unstable
