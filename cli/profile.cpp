#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "commands.h"
#include "inputs.h"
#include "stopwatch.h"
#include "terminal.h"
#include "tools/common/files.h"

namespace ulna::cli {
namespace {

constexpr std::size_t node_name_width = 60;
constexpr std::size_t slowest_shown = 10;

double share(double part, double whole) { return whole > 0 ? part / whole : 0; }

std::string percent(std::optional<double> fraction) {
  return fraction ? fmt::format("{:.1f}%", 100 * *fraction) : "";
}

bool runs_on_cores(const unstable::StepReport& step) {
  return step.backend == "cpu" || step.backend == "reference";
}

/// The end of the first node's name, where exporters put what tells nodes apart.
std::string brief_name(std::span<const std::string> nodes) {
  if (nodes.empty()) return "";
  std::string name = nodes[0];
  if (name.size() > node_name_width) name.replace(0, name.size() - node_name_width + 3, "...");
  return nodes.size() == 1 ? name : fmt::format("{} +{}", name, nodes.size() - 1);
}

void print_totals_by_kernel(const ProfileResult& result, double total_seconds) {
  struct Total {
    int steps = 0;
    double seconds = 0;
  };
  std::map<std::string, Total> totals;
  for (const unstable::StepReport& step : result.plan.steps) {
    Total& total = totals[step.backend + ' ' + step.kernel];
    ++total.steps;
    total.seconds += step.seconds;
  }
  std::vector<std::pair<std::string, Total>> sorted(totals.begin(), totals.end());
  std::ranges::stable_sort(sorted, std::greater(), [](const auto& entry) { return entry.second.seconds; });
  // One kernel would take no more room than the line that stands for the rest.
  if (!result.lists_all && sorted.size() > slowest_shown + 1) {
    Total rest;
    for (const auto& [kernel, total] : std::span(sorted).subspan(slowest_shown)) {
      rest.steps += total.steps;
      rest.seconds += total.seconds;
    }
    sorted[slowest_shown] = {fmt::format("{} other kernels", sorted.size() - slowest_shown), rest};
    sorted.resize(slowest_shown + 1);
  }
  Table table(">>><");
  table.add({"steps", "time", "of run", "kernel"});
  for (const auto& [kernel, total] : sorted) {
    table.add({std::to_string(total.steps), format_seconds(total.seconds),
               percent(share(total.seconds, total_seconds)), kernel});
  }
  table.print();
}

void print_steps(const ProfileResult& result, double total_seconds) {
  const std::vector<unstable::StepReport>& steps = result.plan.steps;
  std::vector<std::size_t> shown(steps.size());
  std::iota(shown.begin(), shown.end(), 0);
  if (!result.lists_all) {
    std::ranges::stable_sort(shown, std::greater(), [&](std::size_t i) { return steps[i].seconds; });
    shown.resize(std::min(shown.size(), slowest_shown));
  }
  Table table(">>><>>>><");
  table.add(
      {"step", "time", "of run", "kernel", "operations", "of compute", "bytes", "of bandwidth", "nodes"});
  for (const std::size_t index : shown) {
    const unstable::StepReport& step = steps[index];
    table.add({std::to_string(index), format_seconds(step.seconds),
               percent(share(step.seconds, total_seconds)), step.backend + ' ' + step.kernel,
               format_count(static_cast<double>(step.operations)), percent(result.compute_share(step)),
               format_bytes(static_cast<double>(step.bytes)), percent(result.bandwidth_share(step)),
               brief_name(step.nodes)});
  }
  table.print();
  if (shown.size() < steps.size())
    fmt::print("These are the {} slowest of {} steps; --all lists every one.\n", shown.size(), steps.size());
}

}  // namespace

std::optional<double> ProfileResult::compute_share(const unstable::StepReport& step) const {
  if (!runs_on_cores(step)) return std::nullopt;
  const double limit = step.integer ? limits.int8_operations_per_second : limits.fp32_operations_per_second;
  return share(static_cast<double>(step.operations), step.seconds * limit * threads);
}

std::optional<double> ProfileResult::bandwidth_share(const unstable::StepReport& step) const {
  if (!runs_on_cores(step)) return std::nullopt;
  return share(static_cast<double>(step.bytes), step.seconds * limits.bytes_per_second * threads);
}

ProfileResult profile(const Arguments& arguments) {
  const Session session(load_for_inputs(arguments), arguments.session);
  const std::vector<Tensor> inputs = gather_inputs(session.inputs(), arguments, Purpose::timing);
  int runs = arguments.runs;
  if (runs == 0) {
    const Stopwatch trial;
    unstable::profile(session, inputs, 1);
    runs = static_cast<int>(std::clamp(1 / trial.seconds(), 3.0, 1000.0));
  }
  ProfileResult result{arguments.model.filename().string(), unstable::profile(session, inputs, runs),
                       unstable::threads_for(arguments.session), unstable::measure_limits(), arguments.all};
  if (!arguments.trace.empty()) tools::write_file(arguments.trace, to_chrome_trace(result));
  if (!arguments.html.empty()) tools::write_file(arguments.html, to_html(result));
  return result;
}

void print_text(const ProfileResult& result) {
  double total_seconds = 0;
  for (const unstable::StepReport& step : result.plan.steps) total_seconds += step.seconds;

  fmt::print("A run takes {} in {} step{}.\n", format_seconds(total_seconds), result.plan.steps.size(),
             result.plan.steps.size() == 1 ? "" : "s");
  fmt::print("Threads: {}. Limits for each: fp32 {}op/s, int8 {}op/s, memory {}/s.\n", result.threads,
             format_count(result.limits.fp32_operations_per_second),
             format_count(result.limits.int8_operations_per_second),
             format_bytes(result.limits.bytes_per_second));
  for (const std::string& text : result.plan.notes) fmt::print("Note: {}\n", printable(text));
  fmt::print("\n");
  print_totals_by_kernel(result, total_seconds);
  fmt::print("\n");
  print_steps(result, total_seconds);
}

}  // namespace ulna::cli
