// Reads ONNX models.
#pragma once

#include "formats/formats.h"

namespace ulna::onnx {

bool recognises(std::span<const std::byte> bytes);
ir::Graph read(const formats::Source& source);

/// The operators that the reader converts, in order. Those outside the default domain start with their own.
std::vector<std::string> operator_names();

}  // namespace ulna::onnx
