#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "ulna/tensor.h"

namespace ulna::cli {

/// Writes output_0.npy, output_1.npy and so on, and gives their paths. Further such files are removed if an
/// earlier run wrote them, they have not changed since, and they are not among this run's `inputs`.
std::vector<std::filesystem::path> write_outputs(const std::filesystem::path& folder,
                                                 std::span<const Tensor> outputs,
                                                 std::span<const std::filesystem::path> inputs);

/// Gives each of many files a folder of its own for its outputs. That is the file's path below the deepest
/// folder that holds them all, so files of one name stay apart.
class FolderNames {
 public:
  explicit FolderNames(std::span<const std::string> files);

  std::filesystem::path of(const std::filesystem::path& file) const;

 private:
  std::filesystem::path root_;
};

}  // namespace ulna::cli
