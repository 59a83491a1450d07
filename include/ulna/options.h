// What a Session can be told.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory_resource>
#include <string>
#include <string_view>
#include <vector>

#include "ulna/arena.h"
#include "ulna/tensor.h"

/// What OpenCL's `cl_command_queue` points to.
struct _cl_command_queue;

namespace ulna {

/// The least precision in which a backend may compute a float model.
enum class Precision { fp32, fp16, bf16 };

/// How many forms of each GPU kernel are timed, to keep the fastest. Results go into the disk cache, where
/// later sessions find them whatever their own level.
enum class Tuning { none, quick, normal, exhaustive };

struct OpenClOptions {
  Tuning tuning = Tuning::none;
  /// Hears how many of a plan's kernels have been tuned.
  std::function<void(int done, int total)> on_progress = {};
  /// The caller's own in-order queue, which also gives the context and the device.
  _cl_command_queue* queue = nullptr;
  /// The folder for tunings and compiled programs, in place of the usual cache. ULNA_CACHE comes before it.
  std::filesystem::path cache = {};
};

/// Which outputs the session feeds back as inputs of the next run. Those ports are then hidden. The state
/// starts as zeros, and a dimension that grows, as a KV cache's does, starts at 0.
struct StateOptions {
  /// Pairs the ports by their names, such as past_key_values.0.key with present.0.key.
  bool automatic = false;
  /// For an input's name, the output's.
  std::map<std::string, std::string> pairs = {};

  explicit operator bool() const { return automatic || !pairs.empty(); }
};

enum class Severity { debug, info, warning };

/// Callbacks may be called from any thread that uses the session.
struct Options {
  /// Backends in order of preference. A node that none of them takes goes to "cpu", then "reference".
  std::vector<std::string> backends = {"cpu"};
  /// The most threads that one run uses, the caller's included. 0 means every CPU that the process may use,
  /// or where cores differ, the big ones.
  int threads = 0;
  Precision precision = Precision::fp32;
  /// Makes it an error for a node to run on a backend that `backends` does not name.
  bool strict = false;

  /// The names of the values, inner ones too, to give in place of the model's outputs. Only what they need
  /// runs.
  std::vector<std::string> outputs = {};
  /// Shared libraries that add backends, which `backends` can then name. See "ulna/plugin.h".
  std::vector<std::filesystem::path> plugins = {};
  OpenClOptions opencl = {};

  /// The most bytes of packed weights, workspaces and state to hold at once. 0 means no limit.
  std::size_t memory_limit = 0;
  /// Where those bytes and new output tensors come from. It must be thread-safe, and outlive them.
  std::pmr::memory_resource* allocator = nullptr;
  /// Replaces Ulna's layout of the host's workspace.
  ArenaPlanner arena_planner = {};

  /// Hears of fallbacks, options that had no effect, and compiles.
  std::function<void(Severity, std::string_view message)> log = {};
  /// After each run, is given every output of every node of the model's main graph, in order. That prevents
  /// fusion, so it is for finding faults.
  std::function<void(std::string_view node, std::string_view value, const Tensor& tensor)> observer = {};

  StateOptions state = {};
};

}  // namespace ulna
