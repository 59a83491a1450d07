#include <fmt/format.h>

#include <cmath>

#include "commands.h"
#include "inputs.h"
#include "terminal.h"

namespace ulna::cli {
namespace {

std::string size_of(double error, bool in_steps) {
  return in_steps ? fmt::format("{:g} step{}", error, error == 1 ? "" : "s") : fmt::format("{:.2g}", error);
}

std::string in_words(const unstable::Difference& difference) {
  // Where elements differ, the two that are furthest apart are given.
  if (!difference.is_within() && difference.actual == difference.expected) return "the shapes differ";
  const std::string allowed = size_of(difference.allowed, difference.in_steps);
  if (difference.is_within())
    return fmt::format("{} (allowed: {})", size_of(difference.error, difference.in_steps), allowed);
  return fmt::format("{} (allowed: {}); {:.7g} for {:.7g} at [{}]; elements beyond that: {}",
                     size_of(difference.error, difference.in_steps), allowed, difference.actual,
                     difference.expected, fmt::join(difference.index, ","), difference.count);
}

void print_finding(std::string_view finding, const unstable::CheckedValue& value) {
  fmt::print("{}\n", finding);
  Table table("<<");
  table.add({"nodes", fmt::format("{}", fmt::join(value.step.nodes, ", "))});
  table.add({"kernel", value.step.backend + ' ' + value.step.kernel});
  table.add({"value", value.name});
  table.add({"by itself", in_words(value.own)});
  table.add({"in the model", in_words(value.accumulated)});
  table.print("  ");
}

void print_shares(std::span<const unstable::BackendShare> shares) {
  unstable::BackendShare all;
  for (const unstable::BackendShare& share : shares) {
    all.steps += share.steps;
    all.operations += share.operations;
  }
  fmt::print("Backends\n");
  Table table("<<");
  for (const unstable::BackendShare& share : shares) {
    std::string part = fmt::format("ran {} of {} steps", share.steps, all.steps);
    // Rounded down, so that only the whole is 100%.
    const double percent =
        100 * (static_cast<double>(share.operations) / static_cast<double>(all.operations));
    if (all.operations > 0)
      part += fmt::format(", with {}% of the arithmetic", std::floor(10 * percent) / 10);
    table.add({share.backend, part});
  }
  table.print("  ");
}

std::vector<Port> fed_inputs(const Graph& graph, const Options& options) {
  if (!options.state) return graph.inputs();
  const Session session(graph, options);
  return {session.inputs().begin(), session.inputs().end()};
}

}  // namespace

CheckResult check(const Arguments& arguments) {
  const Graph graph = load_for_inputs(arguments);
  return unstable::check(graph, arguments.session,
                         gather_inputs(fed_inputs(graph, arguments.session), arguments, Purpose::looking),
                         arguments.tolerance);
}

void print_text(const CheckResult& result) {
  if (!result.failure.empty() && !result.is_vacuous)
    fmt::print("A run fails that the reference completes: {}\n", printable(result.failure));
  if (result.first_drift)
    print_finding(result.passed ? "Drift, which does not reach the outputs: errors add up here."
                                : "Drift: each step up to here is right by itself, but their errors add up.",
                  result.values[*result.first_drift]);
  if (result.first_wrong)
    print_finding("This step is wrong by itself, given the reference's own inputs.",
                  result.values[*result.first_wrong]);
  if (result.first_not_finite) {
    const unstable::CheckedValue& value = result.values[*result.first_not_finite];
    print_finding(
        !value.has_nan ? "The first overflow is here."
        : value.reference_has_nan
            ? "The first NaN is here. The reference has it too, so it comes from the model or its input."
            : "The first NaN is here.",
        value);
  }
  fmt::print("Outputs\n");
  Table table("<<");
  for (const auto& [name, difference] : result.outputs) table.add({name, in_words(difference)});
  table.print("  ");
  print_shares(result.backends);
  if (result.is_vacuous) {
    fmt::print("Not checked: {}\n", printable(result.failure));
    return;
  }
  fmt::print(
      "{}: {} values between steps were compared. A float's error is a share of its tensor's largest "
      "magnitude.\n",
      result.passed ? "Agrees" : "Differs", result.values.size());
}

}  // namespace ulna::cli
