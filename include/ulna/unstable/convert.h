// Writing a model in another format. Not a stable interface.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "ulna/graph.h"

namespace ulna::unstable {

/// The content of a file that holds the model, in the format that `ending` names: ".tosa", say, in either
/// letter case. The formats have no open dimensions, so `shapes` must settle those of the inputs, by name.
/// If some nodes cannot be written, the error lists them.
std::string convert(const Graph& graph, std::string_view ending,
                    const std::map<std::string, Shape>& shapes = {});

}  // namespace ulna::unstable
