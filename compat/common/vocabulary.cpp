#include "vocabulary.h"

#include <algorithm>
#include <map>
#include <mutex>

#include "ulna/error.h"
#include "ulna/operators.h"
#include "ulna/session.h"

namespace ulna::compat {
namespace {

constexpr std::array options{
    Option{"NumberOfThreads", "number-of-threads"},
    Option{"TuningLevel", "gpu-tuning-level"},
    Option{"FastMathEnabled", "enable-fast-math", why::own_kernels},
    Option{"MLGOTuningFilePath", "gpu-mlgo-tuning-file", why::own_kernels},
    Option{"SmeEnabled", "", why::own_kernels},
    Option{"SveEnabled", "", why::own_kernels},
    Option{"TuningFile", "gpu-tuning-file"},
    Option{"CachedNetworkFilePath", "cached-network-filepath"},
    Option{"CachedFileDescriptor", "", why::own_cache},
    Option{"SaveCachedNetwork", "save-cached-network", why::own_cache},
    Option{"ImportEnabled", "memory-import", why::in_place},
    Option{"ExportEnabled", "", why::in_place},
    Option{"AllowExpandedDims", "allow-expanded-dims", why::inferred},
    Option{"", "infer-output-shape", why::inferred},
    Option{"MemoryOptimizerStrategy", "", "buffers whose lifetimes do not overlap always share memory"},
    Option{"", "dynamic-backends-path", "only the delegate's library loads backends"},
    Option{"", "serialize-to-dot", "'ulna inspect --dot' draws a model"},
    Option{"", "debug-data", "'ulna check' compares a model's inner values"},
    Option{"KernelProfilingEnabled", "gpu-kernel-profiling-enabled", why::own_profiler},
    Option{"", "gpu-enable-profiling", why::own_profiler},
    Option{"", "enable-internal-profiling", why::own_profiler},
    Option{"", "internal-profiling-detail", why::own_profiler},
    Option{"", "enable-external-profiling", why::no_protocol},
    Option{"", "timeline-profiling", why::no_protocol},
    Option{"", "file-only-external-profiling", why::no_protocol},
    Option{"", "outgoing-capture-file", why::no_protocol},
    Option{"", "incoming-capture-file", why::no_protocol},
    Option{"", "counter-capture-period", why::no_protocol},
    Option{"", "profiling-file-format", why::no_protocol},
};

const Option* option_by(std::string_view Option::* spelling, std::string_view given) {
  const auto* found = std::ranges::find(options, given, spelling);
  return given.empty() || found == options.end() ? nullptr : found;
}

/// A backend may start without its device, and only then decline every node.
std::string obstacle_to(const std::string& backend) {
  if (backend == "cpu" || backend == "reference") return {};
  try {
    Graph graph;
    graph.output("y", relu(graph.input("x", DType::f32, {1})));
    const Session trial(graph, {.backends = {backend}, .strict = true});
    return {};
  } catch (const Error& error) {
    return error.what();
  }
}

}  // namespace

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view spaces = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(spaces), text.size()));
  return text.substr(0, text.find_last_not_of(spaces) + 1);
}

std::string normalised(std::string_view text) {
  std::string word(trimmed(text));
  for (char& letter : word) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return word;
}

Backend find_backend(std::string_view given) {
  std::string name = normalised(given);
  for (const auto& [theirs, ours] : backend_names) {
    if (normalised(theirs) == name) name = ours;
  }
  // A trial may compile a kernel, and support queries ask for each layer.
  static std::mutex mutex;
  static std::map<std::string, std::string> obstacles;
  const std::scoped_lock lock(mutex);
  if (!obstacles.contains(name)) obstacles[name] = obstacle_to(name);
  return {name, obstacles[name]};
}

Level level_of(Severity severity) {
  switch (severity) {
    case Severity::debug: return Level::debug;
    case Severity::info: return Level::info;
    case Severity::warning: break;
  }
  return Level::warning;
}

std::filesystem::path cache_beside(const std::filesystem::path& file) {
  return file.empty() ? file : file.parent_path() / "ulna-cache";
}

const Option* option_named(std::string_view name) { return option_by(&Option::name, name); }
const Option* option_with_key(std::string_view key) { return option_by(&Option::key, key); }

}  // namespace ulna::compat
