// Which files the words of the command line give to which inputs.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ulna/graph.h"

namespace ulna::cli {

struct InputFiles {
  /// The files and folders of each input, as they were typed.
  std::vector<std::vector<std::string>> paths;
  /// The input by whose files results are named: the one that has many, or else the only one that could.
  std::optional<std::size_t> subject = {};
  /// Whether the subject has a folder or several files. Every other input has one file at most.
  bool is_many = false;
};

/// Named files are placed first, and the others fill the gaps in order. A single gap takes them all.
InputFiles assign_files(std::span<const Port> ports, std::span<const std::string> words);

/// The paths, with each folder replaced by its files in the order of their names. Throws if that leaves none.
std::vector<std::string> list_files(std::span<const std::string> paths);

/// The inputs' names and types, for a message.
std::string input_list(std::span<const Port> ports);

}  // namespace ulna::cli
