#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "commands.h"
#include "files.h"
#include "inputs.h"
#include "terminal.h"
#include "ulna/unstable/elements.h"
#include "ulna/unstable/npy.h"

namespace ulna::cli {
namespace {

constexpr std::size_t default_top = 5;
constexpr std::size_t values_shown = 12;

std::vector<std::string> read_labels(const std::filesystem::path& path) {
  const std::string content = read_file(path);
  try {
    std::vector<std::string> labels = split_lines(content);
    if (labels.empty()) fail("it holds no labels");
    return labels;
  } catch (const Error& error) {
    fail("{}: {}", path.string(), error.what());
  }
}

/// Whether all the elements lie along one axis.
bool is_list(const Shape& shape) { return std::ranges::count(shape, shape.elements()) != 0; }

/// The labels that name `count` scores: all of them, all but a leading "background", or none.
std::span<const std::string> labels_for(std::span<const std::string> labels, std::size_t count) {
  if (labels.size() == count) return labels;
  if (labels.size() == count + 1 && labels[0].find("background") != std::string::npos) {
    note("skipping the first label, '{}', since the model has {} classes", labels[0], count);
    return labels.subspan(1);
  }
  return {};
}

std::vector<Score> highest(const Tensor& tensor, std::span<const std::string> labels, std::size_t count) {
  const std::vector<double> values = unstable::real_values(tensor);
  std::vector<std::size_t> order(values.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(),
                           [&](std::size_t i) { return std::isnan(values[i]) ? -HUGE_VAL : values[i]; });
  std::vector<Score> scores;
  for (const std::size_t i : std::span(order).first(std::min(count, order.size()))) {
    scores.push_back({i, labels.empty() ? "" : labels[i], values[i]});
  }
  return scores;
}

void rank_outputs(RunResult& result, std::span<const std::string> labels, const Arguments& arguments) {
  bool is_ranked = false;
  bool is_labelled = false;
  for (OutputResult& output : result.outputs) {
    const Shape& shape = output.tensor.shape();
    if (!is_list(shape)) continue;
    const auto names = labels_for(labels, static_cast<std::size_t>(shape.elements()));
    if (names.empty() && arguments.top == 0) continue;
    output.top = highest(output.tensor, names,
                         arguments.top == 0 ? default_top : static_cast<std::size_t>(arguments.top));
    is_ranked = true;
    is_labelled |= !names.empty();
  }
  if (!labels.empty() && !is_labelled) {
    note("--labels had no effect: {} has {} labels, and no output is a list of as many scores",
         arguments.labels.string(), labels.size());
  }
  if (arguments.top != 0 && !is_ranked) note("--top had no effect: no output is one list of scores");
}

void write_outputs(RunResult& result, const std::filesystem::path& folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) fail("cannot create the folder {}: {}", folder.string(), error.message());
  for (std::size_t i = 0; i < result.outputs.size(); ++i) {
    OutputResult& output = result.outputs[i];
    output.file = folder / fmt::format("output_{}.npy", i);
    write_file(output.file, unstable::to_npy(output.tensor));
  }
}

void print_values(const Tensor& tensor) {
  const std::vector<double> values = unstable::real_values(tensor);
  const auto shown = std::span(values).first(std::min(values.size(), values_shown));
  fmt::print("  {:.7g}", fmt::join(shown, " "));
  if (shown.size() < values.size()) {
    const auto [low, high] = std::ranges::minmax(values);
    fmt::print(" ...\n  min {:.7g}, max {:.7g}, mean {:.7g}", low, high,
               std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size()));
  }
  fmt::print("\n");
}

}  // namespace

RunResult run(const Arguments& arguments) {
  const Session session(load(arguments.model, arguments.load), arguments.session);
  const auto labels = arguments.labels.empty() ? std::vector<std::string>() : read_labels(arguments.labels);
  const std::vector<Tensor> outputs =
      session.run(gather_inputs(session.inputs(), arguments, Missing::refuse));

  RunResult result;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    result.outputs.push_back({session.outputs()[i].name, outputs[i], {}, {}});
  }
  rank_outputs(result, labels, arguments);
  if (!arguments.output_dir.empty()) write_outputs(result, arguments.output_dir);
  return result;
}

void print_text(const RunResult& result) {
  for (const OutputResult& output : result.outputs) {
    fmt::print("{}: {}{}\n", printable(output.name), to_string(output.tensor.type()),
               output.file.empty() ? "" : ", written to " + output.file.string());
    if (output.top.empty()) print_values(output.tensor);
    Table table(">><");
    for (const Score& score : output.top) {
      table.add({fmt::format("{:.4f}", score.value), fmt::format("#{}", score.index), score.label});
    }
    table.print("  ");
  }
}

}  // namespace ulna::cli
