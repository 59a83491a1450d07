#include "settings.h"

#include <algorithm>
#include <charconv>
#include <cstdio>
#include <cstring>
#include <sstream>

#include "ulna/error.h"
#include "ulna/unstable/printable.h"

namespace ulna::delegate {
namespace {

using compat::level_names;
using compat::normalised;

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

/// As in Arm NN, a backend that this machine lacks is dropped.
std::vector<std::string> usable_backends(const Option& option, const std::vector<std::string>& loaded,
                                         std::vector<std::string>& warnings) {
  std::vector<std::string> backends;
  std::string reasons;
  std::string words = option.value;
  std::ranges::replace(words, ',', ' ');
  std::istringstream list(words);
  for (std::string given; list >> given;) {
    const auto found = std::ranges::find(loaded, given, normalised);
    const auto [name, obstacle] =
        found != loaded.end() ? compat::Backend{*found, ""} : compat::find_backend(given);
    if (!obstacle.empty()) {
      reasons += "; " + warnings.emplace_back("backend " + given + " is left out: ").append(obstacle);
    } else if (std::ranges::count(backends, name) == 0) {
      backends.push_back(name);
    }
  }
  if (backends.empty()) option.refuse("a list with a backend that can run here" + reasons);
  return backends;
}

}  // namespace

void Log::operator()(Level level, std::string_view message) const {
  if (level < least) return;
  const std::string level_name(level_names[static_cast<std::size_t>(level)]);
  std::fputs(("Ulna " + level_name + ": " + unstable::printable(message) + '\n').c_str(), stderr);
}

Settings parse_settings(std::span<const char* const> keys, std::span<const char* const> values,
                        const FolderLoader& load) {
  Settings settings;
  Options& options = settings.options;
  std::vector<std::string> warnings;
  // The folder comes first, because `backends` may name what it holds.
  constexpr std::string_view folder_key = "dynamic-backends-path";
  std::vector<std::string> loaded;
  for (std::size_t i = 0; load && i < keys.size(); ++i) {
    if (normalised(keys[i]) == folder_key) loaded = load(std::string(compat::trimmed(values[i])));
  }
  for (std::size_t i = 0; i < keys.size(); ++i) {
    const Option option{normalised(keys[i]), normalised(values[i])};
    const char* colon = std::strchr(keys[i], ':');
    const compat::Option* known =
        colon != nullptr ? compat::option_named(colon + 1) : compat::option_with_key(option.key);
    const std::string_view key = known != nullptr ? known->key : option.key;
    if (key == folder_key && load) continue;
    if (key == "backends") {
      options.backends = usable_backends(option, loaded, warnings);
    } else if (key == "logging-severity") {
      settings.log.least = option.level();
    } else if (key == "number-of-threads") {
      options.threads = option.number(0, compat::most_threads);
    } else if (key == "reduce-fp32-to-fp16" || key == "reduce-fp32-to-bf16") {
      if (!option.flag()) continue;
      if (options.precision != Precision::fp32)
        option.refuse("false, since a lower precision is chosen already");
      options.precision = key.ends_with("bf16") ? Precision::bf16 : Precision::fp16;
    } else if (key == "disable-tflite-runtime-fallback") {
      settings.takes_all = option.flag();
    } else if (key == "gpu-tuning-level") {
      options.opencl.tuning = static_cast<Tuning>(option.number(0, compat::highest_tuning_level));
    } else if (key == "gpu-tuning-file" || key == "cached-network-filepath") {
      if (!option.value.empty()) options.opencl.cache = compat::cache_beside(compat::trimmed(values[i]));
    } else if (known != nullptr || colon != nullptr) {
      warnings.push_back("option " + (colon != nullptr ? std::string(keys[i]) : option.key) +
                         " has no effect: " + (known != nullptr ? known->idle : "there is no such option"));
    } else {
      throw Error(ErrorKind::invalid_argument, "there is no option '" + option.key + "'");
    }
  }
  for (const std::string& warning : warnings) settings.log(Level::warning, warning);
  options.log = [log = settings.log](Severity severity, std::string_view message) {
    log(compat::level_of(severity), message);
  };
  return settings;
}

}  // namespace ulna::delegate
