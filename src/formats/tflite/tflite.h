// The TFLite reader.
//
//   file        the verified flatbuffer, and checked access to its tables
//   tensors     a tensor's type and constant bytes, sparse ones included
//   reader      walks a subgraph, and keeps track of its values and of the model's variables
//   operation   one operator, as a converter sees it
//   convert_*   the converters, one file for each family
//   contents    the file's tables as they stand, for an interpreter that names tensors by their indices
//   metadata    what the file says about pictures and labels, which the graph does not need
#pragma once

#include "formats/formats.h"

namespace ulna::tflite {

bool recognises(std::span<const std::byte> bytes);
ir::Graph read(const formats::Source& source);
std::vector<std::string> operator_names();

}  // namespace ulna::tflite
