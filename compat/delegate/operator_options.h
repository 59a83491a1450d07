// LiteRT has parsed each operator's options into a C struct. This writes them back as the file had them.
#pragma once

#include <optional>

#include "formats/tflite/schema_generated.h"

namespace ulna::delegate {

namespace schema = tflite::schema;

struct OperatorOptions {
  schema::Options kind = schema::Options::NONE;
  flatbuffers::Offset<void> table = {};
};

/// Nothing if the operator has options whose layout is not known here.
std::optional<OperatorOptions> write_options(flatbuffers::FlatBufferBuilder& file, schema::Builtin code,
                                             int version, const void* parameters);

}  // namespace ulna::delegate
