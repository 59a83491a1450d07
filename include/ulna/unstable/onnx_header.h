// What an ONNX file says about itself that running it does not need. Not a stable interface.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ulna/types.h"

namespace ulna::unstable {

struct DeclaredDimension {
  /// Negative if it is open.
  std::int64_t size = any;
  /// What the file calls an open dimension, such as "batch". It may be empty.
  std::string name;
  /// The standard's word for its meaning, such as "DATA_BATCH". It may be empty.
  std::string denotation;
};

struct OnnxHeader {
  std::string producer_name;
  std::string domain;
  std::int64_t version = 0;
  std::string description;
  std::string graph_name;
  std::string graph_description;
  std::map<std::string, std::string> metadata;
  /// The shape of each input and output, by its name.
  std::map<std::string, std::vector<DeclaredDimension>> shapes;
};

/// Nothing if the model is in another format.
std::optional<OnnxHeader> read_onnx_header(std::span<const std::byte> model);

/// The names that `LoadOptions::overridden` may hold. None if the model is in another format.
std::vector<std::string> overridable_inputs(std::span<const std::byte> model);

}  // namespace ulna::unstable
