// Arm NN's option keys, in Ulna's terms.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "ulna/session.h"
#include "vocabulary.h"

namespace ulna::delegate {

using compat::Level;

/// LiteRT gives a delegate no way to warn, so this writes to standard error.
struct Log {
  Level least = Level::warning;

  void operator()(Level level, std::string_view message) const;
};

struct Settings {
  Options options;
  Log log;
  /// Makes it an error to leave a node to LiteRT.
  bool takes_all = false;
};

/// Loads the backends of a folder, and gives their names.
using FolderLoader = std::function<std::vector<std::string>(const std::string& folder)>;

/// Throws for an unknown key or a bad value, and warns of each option that has no effect. A key such as
/// "CpuAcc:NumberOfThreads" is one of the C++ API's BackendOptions.
Settings parse_settings(std::span<const char* const> keys, std::span<const char* const> values,
                        const FolderLoader& load = {});

}  // namespace ulna::delegate
