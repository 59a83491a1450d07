#include <algorithm>
#include <cmath>

#include "commands.h"
#include "inputs.h"
#include "stopwatch.h"
#include "terminal.h"
#include "tools/common/files.h"
#include "ulna/opencl.h"

namespace ulna::cli {
namespace {

constexpr double warm_up_seconds = 0.1;
constexpr double measure_seconds = 1;
constexpr std::size_t fewest_runs = 5;
/// Keeps the list of times from showing in the peak memory of a tiny model.
constexpr std::size_t most_runs = 20'000;

/// Not from getrusage, whose figure starts at that of the process that ran this one.
std::size_t peak_memory_bytes() {
  constexpr std::string_view field = "VmHWM:";
  const std::string status = tools::read_file("/proc/self/status");
  const std::size_t start = status.find(field);
  return start == std::string::npos ? 0 : 1024 * std::stoull(status.substr(start + field.size()));
}

double percentile(std::span<const double> sorted, double share) {
  return sorted[static_cast<std::size_t>(std::ceil(share * static_cast<double>(sorted.size()))) - 1];
}

}  // namespace

BenchResult bench(const Arguments& arguments) {
  BenchResult result{.threads = unstable::threads_for(arguments.session)};
  const Stopwatch loading;
  const Graph graph = load_for_inputs(arguments);
  if (arguments.session.backends.front().starts_with("opencl")) {
    // The driver starts once for the process, whatever the model.
    const Stopwatch starting;
    const Session empty(Graph(),
                        {.backends = arguments.session.backends, .plugins = arguments.session.plugins});
    result.device_seconds = starting.seconds();
  }
  Session session(graph, arguments.session);
  result.load_seconds = loading.seconds();

  std::vector<Tensor> inputs = gather_inputs(session.inputs(), arguments, Purpose::timing);
  std::vector<Tensor> outputs;
  const auto timed_run = [&] {
    // The same inputs would not suit a cache that has grown.
    if (arguments.session.state) session.reset_state();
    const Stopwatch running;
    outputs.empty() ? static_cast<void>(session.run(inputs)) : session.run(inputs, outputs);
    return running.seconds();
  };
  result.first_run_seconds = timed_run();
  if (arguments.on_device) {
    outputs = session.run(inputs);
    for (auto* tensors : {&inputs, &outputs}) {
      for (Tensor& tensor : *tensors) tensor = opencl::upload(tensor, opencl::queue_of(session));
    }
  }
  const Stopwatch warming;
  while (warming.seconds() < warm_up_seconds) timed_run();

  std::vector<double> times;
  const Stopwatch measuring;
  const auto wants_more = [&] {
    if (arguments.runs != 0) return std::ssize(times) < arguments.runs;
    return times.size() < fewest_runs || (times.size() < most_runs && measuring.seconds() < measure_seconds);
  };
  while (wants_more()) times.push_back(timed_run());

  std::ranges::sort(times);
  result.runs = times.size();
  result.min_seconds = times.front();
  result.median_seconds = percentile(times, 0.5);
  result.p90_seconds = percentile(times, 0.9);
  result.p99_seconds = percentile(times, 0.99);
  result.peak_memory_bytes = peak_memory_bytes();
  return result;
}

void print_text(const BenchResult& result) {
  Table table("<><");
  table.add({"load", format_seconds(result.load_seconds),
             result.device_seconds > 0 ? format_seconds(result.device_seconds) + " to start the OpenCL driver"
                                       : ""});
  table.add(
      {"first result", format_seconds(result.load_seconds + result.first_run_seconds), "load included"});
  table.add({"median", format_seconds(result.median_seconds),
             fmt::format("runs: {}, threads: {}", result.runs, result.threads)});
  table.add({"fastest", format_seconds(result.min_seconds)});
  table.add({"90th percentile", format_seconds(result.p90_seconds)});
  table.add({"99th percentile", format_seconds(result.p99_seconds)});
  table.add(
      {"peak memory", format_bytes(static_cast<double>(result.peak_memory_bytes)), "of the whole process"});
  table.print();
}

}  // namespace ulna::cli
