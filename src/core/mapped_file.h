#pragma once

#include <filesystem>
#include <memory>
#include <span>

#include "ulna/tensor.h"

namespace ulna {

/// Read-only bytes and what keeps them alive. `owner` is null if the user lent them.
struct SharedBytes {
  std::span<const std::byte> bytes;
  std::shared_ptr<const void> owner;
};

/// Whether a file's pages come as they are read, or all at once .
enum class Paging { on_demand, resident };

/// Maps a whole regular file.
SharedBytes map_file(const std::filesystem::path& path, Paging paging = Paging::on_demand);

/// If the tensor views a mapped file, lets go of its pages. They come back from the file if they are read
/// again.
void release_file_pages(const Tensor& tensor);

}  // namespace ulna
