#pragma once

#include <filesystem>
#include <set>
#include <string>

namespace armnn {

/// The symbols that a shared library defines. They are read from its file, so none of its code runs.
std::set<std::string> exports_of(const std::filesystem::path& library);

}  // namespace armnn
