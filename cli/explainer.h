#pragma once

#include "commands.h"
#include "ulna/unstable/metadata.h"

namespace ulna::cli {

/// Finds what a model's outputs mean: their top classes, their labels and a detector's boxes.
class Explainer {
 public:
  /// Reads the labels. Those that the user gives stand in for all of the model's own.
  Explainer(const Graph& graph, const Session& session, const unstable::Metadata& metadata,
            const Arguments& arguments);

  /// Fills in the result's outputs and detections.
  void explain(std::span<const Tensor> outputs, RunResult& result) const;

 private:
  using Labels = std::vector<std::string>;

  enum class Role {
    unknown,
    /// A classifier's scores, by the looks of it. An embedding looks the same.
    perhaps_scores,
    scores,
    detection,
  };

  struct Output {
    std::string name;
    Role role = Role::unknown;
    Labels axis_labels = {};
    Labels value_labels = {};
  };

  /// Gives the output its highest scores, if it has such. True if labels name them.
  bool rank(const Output& output, OutputResult& result) const;

  const Arguments& arguments_;
  Labels given_;
  std::vector<Output> outputs_;
  std::optional<unstable::DetectorOutputs> detector_;
};

}  // namespace ulna::cli
