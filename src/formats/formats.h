// What a reader of model files is given, and what it must provide.
#pragma once

#include <filesystem>

#include "core/mapped_file.h"
#include "graph/graph.h"
#include "ulna/load.h"

namespace ulna::formats {

struct Source {
  /// The file's bytes, which constants should view rather than copy.
  SharedBytes file;
  /// The file's absolute path. Empty if the user gave bytes.
  std::filesystem::path path;
  LoadOptions options;
  /// Files of external data that are at hand already.
  unstable::ModelFiles external = {};
};

/// The shape of the input at `position`, which the file declares as `declared`.
inline Shape input_shape(const LoadOptions& options, std::size_t position, const Shape& declared) {
  return position < options.input_shapes.size() ? options.input_shapes[position] : declared;
}

struct Format {
  std::string_view name;
  /// Tells the format from the first bytes, even of a file that is cut short.
  bool (*recognises)(std::span<const std::byte> bytes);
  ir::Graph (*read)(const Source& source);
  /// The operators that the reader converts, under the format's own names.
  std::vector<std::string> (*operator_names)();
};

}  // namespace ulna::formats
