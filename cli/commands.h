// The commands, and what each of them finds out. A result is printed as text or as JSON.
#pragma once

#include <optional>

#include "arguments.h"
#include "ulna/unstable/check.h"

namespace ulna::cli {

struct Score {
  std::size_t index = 0;
  std::string label;
  double value = 0;
};

struct OutputResult {
  std::string name;
  Tensor tensor;
  /// The highest scores, if the output is a list of scores and a ranking was asked for.
  std::vector<Score> top = {};
  /// Whether `top` or the detections say all that a reader wants of the values.
  bool is_summed_up = false;
  /// What each element stands for, if the model's metadata names them.
  std::vector<std::string> labels = {};
  /// Where the tensor was written, if anywhere.
  std::filesystem::path file = {};
};

struct Detection {
  Score score;
  /// As the model gives them, which is in shares of the picture's height and width.
  double top = 0;
  double left = 0;
  double bottom = 0;
  double right = 0;
};

/// What came of one run.
struct RunResult {
  /// Empty if the run has several files, and none of them stands out.
  std::string file;
  bool is_one_of_many = false;
  /// Why there are no outputs, or empty.
  std::string error = {};
  std::vector<OutputResult> outputs = {};
  /// Best first, if the model ends in a detection post-process.
  std::optional<std::vector<Detection>> detections = {};
};

struct BenchResult {
  int threads = 0;
  std::size_t runs = 0;
  /// Reading the model and making the session.
  double load_seconds = 0;
  /// The part of that which passed before an OpenCL context was ready.
  double device_seconds = 0;
  double first_run_seconds = 0;
  double min_seconds = 0;
  double median_seconds = 0;
  double p90_seconds = 0;
  double p99_seconds = 0;
  std::size_t peak_memory_bytes = 0;
};

struct InspectResult {
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::map<std::string, int> operators;
  std::optional<unstable::PlanReport> plan;
  /// For each port by its name, what the file calls its open dimensions. Other dimensions have empty names.
  std::map<std::string, std::vector<std::string>> dimension_names = {};
};

struct ProfileResult {
  std::string model;
  unstable::PlanReport plan;
  int threads = 0;
  unstable::MachineLimits limits;
  /// Whether the text has every step and kernel, or only the slowest.
  bool lists_all = false;

  /// The step's speed, as a share of what the threads could do if only that limit held them back. Not
  /// known for other backends than those on the host's cores.
  std::optional<double> compute_share(const unstable::StepReport& step) const;
  std::optional<double> bandwidth_share(const unstable::StepReport& step) const;
};

struct ConvertResult {
  std::filesystem::path file;
  std::size_t bytes = 0;
};

using CheckResult = unstable::CheckReport;

struct DevicesResult {
  std::vector<unstable::BackendReport> backends;
  int threads = 0;
  std::optional<unstable::MachineLimits> limits;
};

/// Prints each result as it comes. False if a file among many failed.
bool run(const Arguments& arguments);
BenchResult bench(const Arguments& arguments);
InspectResult inspect(const Arguments& arguments);
ProfileResult profile(const Arguments& arguments);
ConvertResult convert(const Arguments& arguments);
CheckResult check(const Arguments& arguments);
DevicesResult devices(const Arguments& arguments);

void print_text(const RunResult& result);
void print_text(const BenchResult& result);
void print_text(const InspectResult& result);
void print_text(const ProfileResult& result);
void print_text(const ConvertResult& result);
void print_text(const CheckResult& result);
void print_text(const DevicesResult& result);

void print_json(const RunResult& result);
void print_json(const BenchResult& result);
void print_json(const InspectResult& result);
void print_json(const ProfileResult& result);
void print_json(const ConvertResult& result);
void print_json(const CheckResult& result);
void print_json(const DevicesResult& result);

/// The files that `profile` and `inspect` write.
std::string to_chrome_trace(const ProfileResult& result);
std::string to_html(const ProfileResult& result);
std::string to_dot(std::span<const unstable::NodeReport> nodes, const unstable::PlanReport& plan);

}  // namespace ulna::cli
