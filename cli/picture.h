#pragma once

#include <string_view>

#include "arguments.h"

namespace ulna::cli {

/// Whether `content` starts as a picture that can be decoded.
bool is_picture(std::string_view content);

/// Decodes a picture, then resizes, lays out and scales it to fit `input`, and tells the user how.
Tensor picture_tensor(std::string_view content, const Port& input, const PictureOptions& options);

}  // namespace ulna::cli
