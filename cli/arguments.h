#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ulna/load.h"
#include "ulna/session.h"

namespace ulna::cli {

/// How pixels become a model's input. Empty lists leave the scaling to the model's metadata, or to a guess.
struct PictureOptions {
  std::vector<double> mean;
  std::vector<double> deviation;
  bool bgr = false;

  bool operator==(const PictureOptions&) const = default;
};

/// The command line, parsed. Each command reads the part that it has flags for.
struct Arguments {
  std::filesystem::path model;
  LoadOptions load;
  Options session;

  std::vector<std::string> inputs;
  std::map<std::string, Shape> shapes;
  PictureOptions picture;

  std::filesystem::path output_dir;
  std::filesystem::path labels;
  std::filesystem::path converted;
  std::filesystem::path dot;
  std::filesystem::path trace;
  std::filesystem::path html;
  std::optional<double> tolerance;
  /// 0 leaves the choice to the command, for both.
  int top = 0;
  int runs = 0;
  bool json = false;
  bool all = false;
  bool plan = false;
  bool limits = false;
  bool on_device = false;
  bool verbose = false;
};

}  // namespace ulna::cli
