#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "ulna/graph.h"

namespace ulna {

struct LoadOptions {
  /// Which signature of a TFLite model to load. Empty means the main subgraph.
  std::string signature = {};
  /// Plug-ins whose custom operators the model may use. A Session needs them too, in its own options.
  std::vector<std::filesystem::path> plugins = {};
  /// Inputs of an ONNX model that have an initializer, and are to be fed instead. The others are constants.
  std::vector<std::string> overridden = {};
  /// One for each input of a TFLite or ONNX model, in place of the shapes that the file declares. The
  /// operators keep their meaning, so a model that reshapes to fixed sizes may refuse other shapes.
  std::vector<Shape> input_shapes = {};
};

/// Reads a model, whose format is told from its content. The Graph has its own copy of the model's files, so
/// they may then be changed or removed.
Graph load(const std::filesystem::path& path, const LoadOptions& options = {});

/// Reads a model from bytes that must outlive the Graph and every Session made from it.
Graph load(std::span<const std::byte> bytes, const LoadOptions& options = {});

}  // namespace ulna
