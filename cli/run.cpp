#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "commands.h"
#include "explainer.h"
#include "input_files.h"
#include "inputs.h"
#include "interrupt.h"
#include "metadata.h"
#include "output_folder.h"
#include "read_ahead.h"
#include "terminal.h"
#include "ulna/unstable/elements.h"

namespace ulna::cli {
namespace {

constexpr std::size_t values_shown = 12;
/// Each holds a whole picture in memory.
constexpr int most_readers = 8;

/// A loaded model, with the files that the command line gives it.
class Runner {
 public:
  Runner(const Graph& graph, const unstable::Metadata& metadata, const Arguments& arguments)
      : arguments_(arguments),
        session_(graph, arguments.session),
        explainer_(graph, session_, metadata, arguments),
        reader_(session_.inputs(), arguments, metadata),
        files_(assign_files(session_.inputs(), arguments.inputs)) {}

  bool run() {
    read_single_files();
    if (files_.is_many && files_.subject) return run_each(*files_.subject);
    reader_.note_unused_flags();
    RunResult result{files_.subject ? files_.paths[*files_.subject].front() : ""};
    explainer_.explain(session_.run(inputs_), result);
    deliver(result, arguments_.output_dir);
    return true;
  }

 private:
  void read_single_files() {
    const std::span<const Port> ports = reader_.ports();
    inputs_.resize(ports.size());
    for (std::size_t i = 0; i < ports.size(); ++i) {
      if (files_.paths[i].empty())
        fail("no file is given for input '{}'; the model takes {}", ports[i].name, input_list(ports));
      if (files_.is_many && files_.subject == i) continue;
      inputs_[i] = reader_.read(i, single_files_.emplace_back(files_.paths[i].front()));
    }
  }

  bool run_each(std::size_t input) {
    const std::vector<std::string> paths = list_files(files_.paths[input]);
    std::optional<FolderNames> folders;
    if (!arguments_.output_dir.empty()) folders.emplace(paths);
    ReadAhead tensors(paths, std::min(unstable::threads_for(arguments_.session), most_readers),
                      [this, input](const std::string& path) { return reader_.read(input, path, true); });
    std::size_t failures = 0;
    for (std::size_t done = 0; done < paths.size(); ++done) {
      show_progress("Running", done, paths.size());
      RunResult result = run_next(input, paths[done], tensors);
      if (!result.error.empty()) {
        ++failures;
        note("ulna: {}", result.error);
      }
      deliver(result,
              folders && result.error.empty() ? arguments_.output_dir / folders->of(paths[done]) : "");
    }
    if (failures < paths.size()) reader_.note_unused_flags();
    if (failures != 0) note("ulna: {} of {} files failed", failures, paths.size());
    return failures == 0;
  }

  /// What goes wrong is the result's error, unless the next file would fare no better.
  RunResult run_next(std::size_t input, const std::string& path, ReadAhead& tensors) {
    RunResult result{.file = path, .is_one_of_many = true};
    inputs_[input] = {};
    try {
      inputs_[input] = tensors.next();
      session_.reset_state();
      explainer_.explain(session_.run(inputs_), result);
      return result;
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::device) throw;
      // The reader's errors name the file already.
      result.error = inputs_[input] ? fmt::format("{}: {}", path, error.what()) : error.what();
    } catch (const std::bad_alloc&) {
      result.error = path + ": out of memory";
    }
    result.outputs.clear();
    return result;
  }

  /// Writes the outputs, unless `folder` is empty, and prints the result.
  void deliver(RunResult& result, const std::filesystem::path& folder) const {
    const InterruptDelay delay;
    if (!folder.empty()) {
      std::vector<Tensor> tensors;
      std::ranges::transform(result.outputs, std::back_inserter(tensors), &OutputResult::tensor);
      std::vector<std::filesystem::path> sources = single_files_;
      sources.emplace_back(result.file);
      const auto written = write_outputs(folder, tensors, sources);
      for (std::size_t i = 0; i < written.size(); ++i) result.outputs[i].file = written[i];
    }
    hide_progress();
    arguments_.json ? print_json(result) : print_text(result);
    flush_results();
  }

  const Arguments& arguments_;
  Session session_;
  Explainer explainer_;
  InputReader reader_;
  InputFiles files_;
  /// Those that are read once, and serve every run.
  std::vector<std::filesystem::path> single_files_;
  std::vector<Tensor> inputs_;
};

void print_values(const OutputResult& output, std::string_view indent) {
  const std::vector<double> values = unstable::real_values(output.tensor);
  const auto shown = std::span(values).first(std::min(values.size(), values_shown));
  fmt::print("{}{:.7g}", indent, fmt::join(shown, " "));
  if (shown.size() < values.size()) {
    const auto [low, high] = std::ranges::minmax(values);
    fmt::print(" ...\n{}min {:.7g}, max {:.7g}, mean {:.7g}", indent, low, high,
               std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size()));
  }
  fmt::print("\n");
  if (!output.labels.empty())
    fmt::print("{}{}\n", indent,
               printable(fmt::format("{}", fmt::join(std::span(output.labels).first(shown.size()), ", "))));
}

std::vector<std::string> cells_of(const Score& score) {
  return {fmt::format("{:.4f}", score.value), fmt::format("#{}", score.index), score.label};
}

void print_output(const OutputResult& output, const std::string& indent) {
  // A detector's boxes stand in for its outputs.
  if (output.is_summed_up && output.top.empty() && output.file.empty()) return;
  fmt::print("{}{}: {}{}\n", indent, printable(output.name), to_string(output.tensor.type()),
             output.file.empty() ? "" : ", written to " + printable(output.file.string()));
  if (!output.is_summed_up) print_values(output, indent + "  ");
  Table table(">><");
  for (const Score& score : output.top) table.add(cells_of(score));
  table.print(indent + "  ");
}

void print_detections(std::span<const Detection> detections, const std::string& indent) {
  if (detections.empty()) {
    fmt::print("{}nothing detected\n", indent);
    return;
  }
  Table table(">><>>>>");
  table.add({"score", "class", "", "top", "left", "bottom", "right"});
  for (const Detection& found : detections) {
    std::vector<std::string> cells = cells_of(found.score);
    for (const double edge : {found.top, found.left, found.bottom, found.right})
      cells.push_back(fmt::format("{:.4f}", edge));
    table.add(std::move(cells));
  }
  table.print(indent);
}

}  // namespace

bool run(const Arguments& arguments) {
  const Graph graph = load_for_inputs(arguments);
  return Runner(graph, metadata_of(arguments), arguments).run();
}

void print_text(const RunResult& result) {
  if (!result.error.empty()) return;
  if (result.is_one_of_many) fmt::print("{}\n", printable(result.file));
  const std::string indent = result.is_one_of_many ? "  " : "";
  for (const OutputResult& output : result.outputs) print_output(output, indent);
  if (result.detections) print_detections(*result.detections, indent);
}

}  // namespace ulna::cli
