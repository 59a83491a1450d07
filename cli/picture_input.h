#pragma once

#include <string_view>

#include "arguments.h"
#include "ulna/unstable/metadata.h"

namespace ulna::cli {

/// Decodes a picture, then resizes, lays out and scales it to fit `input`, and tells the user how. The note
/// on one of many pictures leaves out their sizes, so that it holds for all.
Tensor picture_tensor(std::string_view content, const Port& input, const unstable::PortMetadata& metadata,
                      const PictureOptions& options, bool is_one_of_many);

}  // namespace ulna::cli
