#include "explainer.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "metadata.h"
#include "terminal.h"
#include "tools/common/files.h"
#include "tools/common/numbers.h"
#include "ulna/unstable/elements.h"

namespace ulna::cli {
namespace {

constexpr std::size_t default_top = 5;

std::vector<std::string> read_labels(const std::filesystem::path& path) {
  if (path.empty()) return {};
  const std::string content = tools::read_file(path);
  try {
    std::vector<std::string> labels = tools::trimmed_lines(content);
    if (labels.empty()) fail("it holds no labels");
    return labels;
  } catch (const Error& error) {
    fail("{}: {}", path.string(), error.what());
  }
}

/// Whether all the elements lie along one axis.
bool is_list(const Shape& shape) { return std::ranges::count(shape, shape.elements()) != 0; }

/// Whether the type holds a fixed number of real values for each item of a batch.
bool may_hold_scores(const TensorType& type) {
  if (!type.shape.has_rank() || type.shape.rank() < 2 || (!tools::is_float(type.dtype) && !type.quantization))
    return false;
  return std::any_of(type.shape.begin() + 1, type.shape.end(), [](std::int64_t dim) { return dim > 1; });
}

/// The labels that name `count` classes: all of them, all but a first that stands for the background, or
/// none.
std::span<const std::string> labels_for(std::span<const std::string> labels, std::size_t count) {
  if (labels.size() == count) return labels;
  if (labels.size() == count + 1 &&
      (labels[0].find("background") != std::string::npos || labels[0] == "???")) {
    note_once("skipping the first label, '{}', since the model has {} classes", labels[0], count);
    return labels.subspan(1);
  }
  return {};
}

double rank_of(double score) { return std::isnan(score) ? -HUGE_VAL : score; }

std::vector<Score> highest(const Tensor& tensor, std::span<const std::string> labels, std::size_t count) {
  const std::vector<double> values = unstable::real_values(tensor);
  std::vector<std::size_t> order(values.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](std::size_t i) { return rank_of(values[i]); });
  std::vector<Score> scores;
  for (const std::size_t i : std::span(order).first(std::min(count, order.size()))) {
    scores.push_back({i, labels.empty() ? "" : labels[i], values[i]});
  }
  return scores;
}

/// The label that each element counts to. It is empty where there is none.
std::vector<std::string> labels_of_values(const Tensor& tensor, std::span<const std::string> labels) {
  std::vector<std::string> names;
  if (labels.empty() || !is_list(tensor.shape())) return names;
  for (const double value : unstable::real_values(tensor)) {
    const bool is_index =
        value >= 0 && value < static_cast<double>(labels.size()) && value == std::floor(value);
    names.push_back(is_index ? labels[static_cast<std::size_t>(value)] : "");
  }
  return names;
}

/// Best first.
std::vector<Detection> detections_in(std::span<const OutputResult> outputs,
                                     const unstable::DetectorOutputs& detector) {
  const std::vector<double> corners = unstable::real_values(outputs[detector.boxes].tensor);
  const std::vector<double> classes = unstable::real_values(outputs[detector.classes].tensor);
  const std::vector<double> scores = unstable::real_values(outputs[detector.scores].tensor);
  const std::vector<std::string>& labels = outputs[detector.classes].labels;
  std::vector<Detection> detections;
  for (std::size_t i = 0; i < scores.size(); ++i) {
    // Unused places hold zeros. The model's count would not do, since a box may take a place for each of its
    // classes.
    const auto box = std::span(corners).subspan(4 * i, 4);
    if (scores[i] == 0 && std::ranges::count(box, 0.0) == 4) continue;
    const Score score{static_cast<std::size_t>(classes[i]), labels.empty() ? "" : labels[i], scores[i]};
    detections.push_back({score, box[0], box[1], box[2], box[3]});
  }
  std::ranges::stable_sort(detections, std::greater(),
                           [](const Detection& found) { return rank_of(found.score.value); });
  return detections;
}

}  // namespace

Explainer::Explainer(const Graph& graph, const Session& session, const unstable::Metadata& metadata,
                     const Arguments& arguments)
    : arguments_(arguments), given_(read_labels(arguments.labels)) {
  for (const Port& port : session.outputs()) outputs_.push_back({port.name});
  // Neither the metadata nor the model's last operators describe inner values.
  if (!arguments.session.outputs.empty()) return;

  const std::vector<Port> declared = graph.outputs();
  const unstable::OutputRoles roles = unstable::output_roles(graph);
  // The session leaves out the outputs that are state.
  std::size_t place = 0;
  for (std::size_t i = 0; i < declared.size() && place < outputs_.size(); ++i) {
    if (declared[i].name != outputs_[place].name) continue;
    Output& output = outputs_[place];
    if (outputs_.size() == 1 && may_hold_scores(session.outputs()[place].type))
      output.role = Role::perhaps_scores;
    if (std::ranges::count(roles.softmaxes, i) != 0) output.role = Role::scores;
    if (given_.empty() && i < metadata.outputs.size()) {
      output.axis_labels = packed_labels(arguments.model, metadata.outputs[i].axis_labels);
      output.value_labels = packed_labels(arguments.model, metadata.outputs[i].value_labels);
    }
    ++place;
  }

  if (!roles.detector || declared.size() != outputs_.size()) return;
  detector_ = roles.detector;
  for (const std::size_t i : detector_->all) outputs_[i].role = Role::detection;
  if (given_.empty()) return;
  const auto names = labels_for(given_, detector_->class_count);
  outputs_[detector_->classes].value_labels.assign(names.begin(), names.end());
  if (names.empty()) {
    note("--labels had no effect: {} has {} labels, and the model detects {} classes",
         arguments.labels.string(), given_.size(), detector_->class_count);
  }
}

bool Explainer::rank(const Output& output, OutputResult& result) const {
  const Shape& shape = result.tensor.shape();
  if (output.role == Role::detection || !is_list(shape)) return false;
  const auto count = static_cast<std::size_t>(shape.elements());
  const auto names = labels_for(given_.empty() ? output.axis_labels : given_, count);
  const bool is_asked = !names.empty() || arguments_.top != 0;
  if (!is_asked && (output.role == Role::unknown || count < 2)) return false;
  result.top = highest(result.tensor, names,
                       arguments_.top == 0 ? default_top : static_cast<std::size_t>(arguments_.top));
  result.is_summed_up = count != 0 && (is_asked || output.role == Role::scores);
  return !names.empty();
}

void Explainer::explain(std::span<const Tensor> outputs, RunResult& result) const {
  bool is_labelled = false;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const Output& output = outputs_[i];
    result.outputs.push_back({.name = output.name,
                              .tensor = outputs[i],
                              .is_summed_up = output.role == Role::detection,
                              .labels = labels_of_values(outputs[i], output.value_labels)});
    is_labelled |= rank(output, result.outputs.back());
  }
  if (detector_) {
    std::vector<Detection>& found = result.detections.emplace(detections_in(result.outputs, *detector_));
    if (arguments_.top != 0 && std::ssize(found) > arguments_.top) found.resize(arguments_.top);
    return;
  }
  if (!given_.empty() && !is_labelled) {
    note_once("--labels had no effect: {} has {} labels, and no output is a list of as many scores",
              arguments_.labels.string(), given_.size());
  }
  const auto is_ranked = [](const OutputResult& output) { return !output.top.empty(); };
  if (arguments_.top != 0 && std::ranges::none_of(result.outputs, is_ranked))
    note_once("--top had no effect: no output is one list of scores");
}

}  // namespace ulna::cli
