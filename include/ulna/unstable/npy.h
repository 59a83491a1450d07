// NumPy's .npy files. Not a stable interface.
#pragma once

#include <string>
#include <string_view>

#include "ulna/tensor.h"

namespace ulna::unstable {

/// Whether `content` starts as a .npy file does.
bool is_npy(std::string_view content);

/// Copies the array out of a file's content, which may be in either byte order and in C or Fortran order.
Tensor parse_npy(std::string_view content);

/// The content of a file that holds the tensor's stored values.
std::string to_npy(const Tensor& tensor);

}  // namespace ulna::unstable
