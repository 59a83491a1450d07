// What Arm NN's backends, options and severities mean here: for the API, the tools and the delegate alike.
#pragma once

#include <array>
#include <string>
#include <string_view>

#include "ulna/options.h"

namespace ulna::compat {

/// Without the spaces around it.
std::string_view trimmed(std::string_view text);
/// That, in lower case.
std::string normalised(std::string_view text);

// ---- Backends

struct BackendName {
  std::string_view theirs;
  std::string_view ours;
};

inline constexpr std::array<BackendName, 5> backend_names{{{"CpuRef", "reference"},
                                                           {"CpuAcc", "cpu"},
                                                           {"GpuAcc", "opencl"},
                                                           {"GpuFsa", "opencl"},
                                                           {"TosaRef", "tosa"}}};

struct Backend {
  /// Ulna's name for it.
  std::string name;
  /// Why it cannot run on this machine. Empty if it can.
  std::string obstacle;
};

/// Takes Arm NN's name or Ulna's, in either letter case.
Backend find_backend(std::string_view given);

// ---- Severities, in the order of armnn::LogSeverity

enum class Level { trace, debug, info, warning, error, fatal };
inline constexpr std::array<std::string_view, 6> level_names{"trace",   "debug", "info",
                                                             "warning", "error", "fatal"};

Level level_of(Severity severity);

// ---- Options

inline constexpr int most_threads = 64;
inline constexpr int highest_tuning_level = static_cast<int>(Tuning::exhaustive);

/// The folder for tunings and GPU programs, where a program names a file for Arm NN's. Empty if that is.
std::filesystem::path cache_beside(const std::filesystem::path& file);

/// Why an option has no effect.
namespace why {
inline constexpr const char* own_cache =
    "Ulna keeps tuning results and GPU programs in its cache; see ULNA_CACHE";
inline constexpr const char* own_kernels = "Ulna picks its fastest kernels in any case";
inline constexpr const char* own_profiler = "'ulna profile' times a model and each of its kernels";
inline constexpr const char* no_protocol = "Ulna does not speak Arm's external profiling protocol";
inline constexpr const char* in_place = "tensors are always read and written in place";
inline constexpr const char* inferred = "shapes are always inferred, and dimensions of 1 may always differ";
}  // namespace why

struct Option {
  /// In armnn::BackendOptions, and as a key of the delegate. Either may be empty.
  std::string_view name;
  std::string_view key;
  /// Why it has no effect. Null if it has one.
  const char* idle = nullptr;
};

/// Null if there is no such option.
const Option* option_named(std::string_view name);
const Option* option_with_key(std::string_view key);

}  // namespace ulna::compat
