#pragma once

#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "arguments.h"
#include "ulna/unstable/metadata.h"

namespace ulna::cli {

/// Reads the model. An ONNX input that has an initializer is a constant, unless the command line names a file
/// for it.
Graph load_for_inputs(const Arguments& arguments);

/// Makes tensors of files. Several threads may read at once.
class InputReader {
 public:
  /// The metadata is read here if it is needed and not given.
  InputReader(std::span<const Port> ports, const Arguments& arguments,
              std::optional<unstable::Metadata> metadata = {});

  /// With the shapes that the command line settles.
  std::span<const Port> ports() const { return ports_; }

  /// Errors name the file. Notes on one of many files are worded to hold for all, and are given once.
  Tensor read(std::size_t input, const std::filesystem::path& path, bool is_one_of_many = false);

  /// For when all files have been read.
  void note_unused_flags();

 private:
  unstable::PortMetadata picture_metadata(std::size_t input);

  std::vector<Port> ports_;
  const Arguments& arguments_;
  std::mutex mutex_;
  std::optional<unstable::Metadata> metadata_;
  bool has_read_picture_ = false;
};

/// A picture of one pixel will do for a check or a plan, but its time would mislead.
enum class Purpose { looking, timing };

/// The tensors for one run, in the model's order. An input that has no file is random.
std::vector<Tensor> gather_inputs(std::span<const Port> ports, const Arguments& arguments, Purpose purpose);

}  // namespace ulna::cli
