// Arm NN's .armnn files.
#pragma once

#include "formats/formats.h"

namespace ulna::arm {

bool recognises(std::span<const std::byte> bytes);
ir::Graph read(const formats::Source& source);
std::vector<std::string> operator_names();

/// The content of a file that holds a specialised graph.
std::string write(const ir::Graph& graph);

}  // namespace ulna::arm
