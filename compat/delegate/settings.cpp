#include "settings.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdio>
#include <sstream>

#include "ulna/error.h"
#include "ulna/operators.h"

namespace ulna::delegate {
namespace {

using Pair = std::pair<std::string_view, std::string_view>;

constexpr std::array<std::string_view, 6> level_names{"trace", "debug", "info", "warning", "error", "fatal"};

constexpr std::array backend_names{Pair{"cpuacc", "cpu"}, Pair{"cpuref", "reference"},
                                   Pair{"gpuacc", "opencl"}, Pair{"gpufsa", "opencl"},
                                   Pair{"tosaref", "tosa"}};

constexpr std::string_view in_cache =
    "Ulna keeps tuning results and GPU programs in the folder that ULNA_CACHE names";
constexpr std::string_view by_profile = "'ulna profile' times a model";
constexpr std::string_view shapes_inferred = "Ulna always infers shapes";

/// Keys that mean nothing here, and what Ulna does instead.
constexpr std::array without_effect{
    Pair{"enable-fast-math", "Ulna picks its fastest kernels in any case"},
    Pair{"memory-import", "Ulna always works on LiteRT's tensors in place"},
    Pair{"infer-output-shape", shapes_inferred},
    Pair{"allow-expanded-dims", shapes_inferred},
    Pair{"dynamic-backends-path", "Ulna does not load Arm NN's plug-ins"},
    Pair{"serialize-to-dot", "'ulna inspect' shows a model"},
    Pair{"debug-data", "'ulna check' compares a model's inner values"},
    Pair{"gpu-tuning-file", in_cache},
    Pair{"gpu-mlgo-tuning-file", in_cache},
    Pair{"cached-network-filepath", in_cache},
    Pair{"save-cached-network", in_cache},
    Pair{"gpu-kernel-profiling-enabled", by_profile},
    Pair{"gpu-enable-profiling", by_profile},
    Pair{"enable-internal-profiling", by_profile},
    Pair{"internal-profiling-detail", by_profile},
    Pair{"enable-external-profiling", by_profile},
    Pair{"timeline-profiling", by_profile},
    Pair{"file-only-external-profiling", by_profile},
    Pair{"outgoing-capture-file", by_profile},
    Pair{"incoming-capture-file", by_profile},
    Pair{"counter-capture-period", by_profile},
    Pair{"profiling-file-format", by_profile},
};

/// In lower case, without the spaces around it.
std::string normalised(std::string_view text) {
  constexpr std::string_view spaces = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(spaces), text.size()));
  std::string word(text.substr(0, text.find_last_not_of(spaces) + 1));
  for (char& letter : word) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return word;
}

struct Option {
  std::string key;
  std::string value;

  [[noreturn]] void refuse(const std::string& wanted) const {
    throw Error(ErrorKind::invalid_argument, "option " + key + " is '" + value + "', but must be " + wanted);
  }

  bool flag() const {
    if (value != "true" && value != "1" && value != "false" && value != "0") refuse("true or false");
    return value == "true" || value == "1";
  }

  int number(int least, int most) const {
    int number = 0;
    const auto [end, error] = std::from_chars(value.data(), value.data() + value.size(), number);
    if (error != std::errc() || end != value.data() + value.size() || number < least || number > most)
      refuse("a whole number from " + std::to_string(least) + " to " + std::to_string(most));
    return number;
  }

  Level level() const {
    const auto* found = std::ranges::find(level_names, value);
    if (found == level_names.end()) refuse("trace, debug, info, warning, error or fatal");
    return static_cast<Level>(found - level_names.begin());
  }
};

Level level_of(Severity severity) {
  switch (severity) {
    case Severity::debug: return Level::debug;
    case Severity::info: return Level::info;
    case Severity::warning: break;
  }
  return Level::warning;
}

/// A backend may start without its device, and only then decline every node.
void try_backend(const std::string& name) {
  Graph graph;
  graph.output("y", relu(graph.input("x", DType::f32, {1})));
  const Session trial(graph, {.backends = {name}, .strict = true});
}

/// As in Arm NN, a backend that this machine lacks is dropped.
std::vector<std::string> usable_backends(const Option& option, std::vector<std::string>& warnings) {
  std::vector<std::string> backends;
  std::string reasons;
  std::string words = option.value;
  std::ranges::replace(words, ',', ' ');
  std::istringstream list(words);
  for (std::string given; list >> given;) {
    const auto* known = std::ranges::find(backend_names, given, &Pair::first);
    const std::string name(known != backend_names.end() ? known->second : given);
    if (std::ranges::count(backends, name) > 0) continue;
    try {
      try_backend(name);
      backends.push_back(name);
    } catch (const Error& error) {
      reasons += "; " + warnings.emplace_back("backend " + given + " is left out: " + error.what());
    }
  }
  if (backends.empty()) option.refuse("a list with a backend that can run here" + reasons);
  return backends;
}

}  // namespace

void Log::operator()(Level level, std::string_view message) const {
  if (level < least) return;
  std::string line = "Ulna " + std::string(level_names[static_cast<std::size_t>(level)]) + ": ";
  // Names from a model must not steer the terminal.
  for (const char letter : message)
    line += std::iscntrl(static_cast<unsigned char>(letter)) != 0 ? ' ' : letter;
  std::fputs((line + '\n').c_str(), stderr);
}

Settings parse_settings(std::span<const char* const> keys, std::span<const char* const> values) {
  Settings settings;
  Options& options = settings.options;
  std::vector<std::string> warnings;
  for (std::size_t i = 0; i < keys.size(); ++i) {
    const Option option{normalised(keys[i]), normalised(values[i])};
    const std::string& key = option.key;
    if (key == "backends") {
      options.backends = usable_backends(option, warnings);
    } else if (key == "logging-severity") {
      settings.log.least = option.level();
    } else if (key == "number-of-threads") {
      options.threads = option.number(0, 64);
    } else if (key == "reduce-fp32-to-fp16" || key == "reduce-fp32-to-bf16") {
      if (!option.flag()) continue;
      if (options.precision != Precision::fp32)
        option.refuse("false, since a lower precision is chosen already");
      options.precision = key.ends_with("bf16") ? Precision::bf16 : Precision::fp16;
    } else if (key == "disable-tflite-runtime-fallback") {
      settings.takes_all = option.flag();
    } else if (key == "gpu-tuning-level") {
      options.opencl.tuning = static_cast<Tuning>(option.number(0, 3));
    } else if (const auto* idle = std::ranges::find(without_effect, key, &Pair::first);
               idle != without_effect.end()) {
      warnings.push_back("option " + key + " has no effect: " + std::string(idle->second));
    } else {
      throw Error(ErrorKind::invalid_argument, "there is no option '" + key + "'");
    }
  }
  for (const std::string& warning : warnings) settings.log(Level::warning, warning);
  options.log = [log = settings.log](Severity severity, std::string_view message) {
    log(level_of(severity), message);
  };
  return settings;
}

}  // namespace ulna::delegate
