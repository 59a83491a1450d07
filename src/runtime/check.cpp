// Backends are not asked to show their insides. The model is cut at the values that its steps hand on anyway,
// so that each fusion stays as it was, and every piece is fed the reference's values.
#include "ulna/unstable/check.h"

#include <cmath>

#include "graph/copier.h"
#include "graph/internals.h"
#include "ops/control.h"
#include "ops/conv.h"
#include "ops/generate.h"
#include "ops/matmul.h"
#include "passes/expose.h"
#include "passes/pair_state.h"
#include "runtime/check_fidelity.h"
#include "runtime/session_impl.h"

namespace ulna::unstable {
namespace {

using runtime::Fidelity;

/// The graph with its state as ordinary inputs and outputs, and a name for every node.
ir::Graph laid_bare(const ir::Graph& graph) {
  ir::Graph result;
  ir::Copier copier(graph, result);
  copier.copy_inputs();
  for (const ir::Node& node : graph.nodes()) {
    const ir::Refs operands = copier.begin_node(node);
    const ir::Origin origin = passes::source_of(graph, node.outputs[0]);
    if (!node.origins) result.begin_source_node(origin.name, origin.type);
    const ir::Refs outputs = result.add_all(node.op, operands);
    copier.end_node(node, outputs);
    for (std::size_t i = 0; !node.origins && i < outputs.size(); ++i)
      result.set_name(outputs[i], origin.name);
  }
  copier.copy_outputs();
  result.state.clear();
  return result;
}

std::vector<Tensor> with_first_state(const ir::Graph& graph, const ir::DimensionNames& names,
                                     ir::Tensors visible) {
  std::vector<Tensor> inputs(visible.begin(), visible.end());
  // The wrong number of inputs is reported later.
  if (inputs.size() + graph.state.size() != graph.inputs().size()) return inputs;
  for (std::size_t output = graph.outputs().size() - graph.state.size(); const Tensor& first : graph.state) {
    TensorType type = graph.type(graph.inputs()[inputs.size()]);
    if (!first)
      type.shape = passes::first_shape(passes::first_sizes(graph, {inputs.size(), output}, names), visible);
    inputs.push_back(first ? first : Tensor(type));
    ++output;
  }
  return inputs;
}

struct Boundary {
  ir::ValueId value;
  const StepReport* step;
};

/// The values that no step both makes and reads.
std::vector<Boundary> find_boundaries(const ir::Graph& graph, const PlanReport& plan) {
  using Steps = std::set<const StepReport*>;
  std::map<std::string, Steps> steps_by_node;
  for (const StepReport& step : plan.steps) {
    for (const std::string& node : step.nodes) steps_by_node[node].insert(&step);
  }
  const auto steps_of = [&](ir::ValueId value) -> const Steps& {
    return steps_by_node[to_string(passes::source_of(graph, value))];
  };
  // A node that takes no step, such as a reshape, goes with those that read it.
  std::vector<Steps> readers(graph.values().size());
  for (const ir::Node& node : graph.nodes() | std::views::reverse) {
    Steps own = steps_of(node.outputs[0]);
    for (std::size_t i = 0; steps_of(node.outputs[0]).empty() && i < node.outputs.size(); ++i)
      own.merge(Steps(readers[node.outputs[i]]));
    for (const ir::ValueId input : node.inputs) {
      if (input != ir::none) readers[input].insert(own.begin(), own.end());
    }
  }
  std::vector<Boundary> boundaries;
  for (const ir::ValueId value : passes::source_results(graph)) {
    const Steps& makers = steps_of(value);
    if (makers.empty() ||
        std::ranges::any_of(makers, [&](const StepReport* step) { return readers[value].contains(step); }))
      continue;
    boundaries.push_back({value, *std::ranges::max_element(makers, {}, [](const StepReport* step) {
                            return std::pair(step->operations, step);
                          })});
  }
  return boundaries;
}

/// Gives the boundaries as outputs. Whatever read one reads a further input instead.
ir::Graph cut_at(const ir::Graph& graph, std::span<const Boundary> boundaries) {
  ir::Graph result;
  ir::Copier copier(graph, result);
  copier.copy_inputs();
  auto next = boundaries.begin();
  for (const ir::Node& node : graph.nodes()) {
    copier.copy_node(node);
    for (; next != boundaries.end() && std::ranges::count(node.outputs, next->value) > 0; ++next) {
      const ir::Value& value = graph.value(next->value);
      result.output(value.name, copier[next->value]);
      copier.bind(next->value, result.input(value.name, value.type));
    }
  }
  return result;
}

/// The tolerances of docs/accuracy.md.
struct Tolerances {
  Tolerances(const ir::Graph& graph, Precision precision, std::optional<double> given) {
    bool has_halves = precision != Precision::fp32;
    bool is_hybrid = false;
    for (const ir::Node& node : graph.nodes()) {
      const auto* conv = node.op.as<ops::Conv>();
      const auto* matmul = node.op.as<ops::MatMul>();
      is_hybrid |= (conv != nullptr && conv->may_quantize_x) ||
                   (matmul != nullptr && matmul->may_quantize_a) || node.op.name() == "DynamicQuantize";
      require_supported(!node.op.is<ops::Random>(), "{} is random, so no two runs agree", node.label());
    }
    for (const ir::ValueId value : passes::source_results(graph)) {
      has_halves |= graph.type(value).dtype == DType::f16 || graph.type(value).dtype == DType::bf16;
    }
    rounded = given.value_or(is_hybrid ? 5e-2 : has_halves ? 1e-2 : 1e-4);
    // One step of the integers that a float comes from is about 1%.
    stepped = given.value_or(5e-2);
  }

  /// For floats of each fidelity.
  double rounded;
  double stepped;
};

/// A quantized tensor that need not be exact may differ by `steps`.
Difference compare(const Tensor& actual, const Tensor& expected, Fidelity fidelity,
                   const Tolerances& tolerances, std::int64_t steps) {
  if (actual.shape() != expected.shape())
    return {.error = std::numeric_limits<double>::infinity(), .count = 1};
  const std::vector<double> got = read<double>(actual);
  const std::vector<double> wanted = read<double>(expected);
  const bool in_steps = !is_float(expected.dtype());
  double largest = 0;
  for (const double value : wanted)
    largest = std::isfinite(value) ? std::max(largest, std::abs(value)) : largest;
  const bool may_step = fidelity == Fidelity::stepped;
  const double steps_allowed =
      !may_step || !is_integer(expected.dtype()) || bits_of(expected.dtype()) > 16 ? 0
      : is_byte(expected.dtype()) ? static_cast<double>(steps)
                                  : std::max(static_cast<double>(steps), 1e-2 * largest);
  const double tolerance = may_step ? tolerances.stepped : tolerances.rounded;
  Difference worst{.allowed = in_steps ? steps_allowed : tolerance, .in_steps = in_steps};
  for_each_index(expected.shape(), [&](const PerAxis& index, std::int64_t i) {
    if (got[i] == wanted[i] || (std::isnan(got[i]) && std::isnan(wanted[i]))) return;
    const double distance = std::abs(got[i] - wanted[i]);
    const double error = std::isnan(distance) ? std::numeric_limits<double>::infinity()
                         : in_steps           ? distance
                                              : distance / largest;
    worst.count += error > worst.allowed ? 1 : 0;
    if (error <= worst.error) return;
    worst.error = error;
    worst.index.assign(index.begin(), index.begin() + expected.shape().rank());
    worst.actual = got[i];
    worst.expected = wanted[i];
  });
  return worst;
}

void look_for_not_finite(CheckedValue& checked, const Tensor& actual, const Tensor& expected) {
  const std::vector<double> got = read<double>(actual);
  const std::vector<double> wanted = read<double>(expected);
  for (std::size_t i = 0; i < std::min(got.size(), wanted.size()); ++i) {
    checked.has_nan |= std::isnan(got[i]);
    checked.reference_has_nan |= std::isnan(wanted[i]);
    checked.overflows |= std::isinf(got[i]) && std::isfinite(wanted[i]);
  }
}

std::vector<Tensor> run_unoptimized(const ir::Graph& graph, const Options& options, ir::Tensors inputs) {
  const runtime::Environment environment({.backends = {"reference"}, .plugins = options.plugins});
  runtime::Workspace workspace;
  return make_program(graph, environment)->run(inputs, workspace);
}

/// The graph with each If replaced by the branch that these inputs take, so that the steps in it are seen.
ir::Graph with_branches_taken(const ir::Graph& graph, const Options& options, ir::Tensors inputs) {
  std::vector<ir::Output> asked;
  for (const ir::Node& node : graph.nodes()) {
    if (node.op.is<ops::If>()) asked.push_back({"", node.inputs[0]});
  }
  if (asked.empty()) return graph;
  const std::vector<Tensor> conditions = run_unoptimized(passes::with_outputs(graph, asked), options, inputs);
  auto condition = conditions.begin();
  ir::Graph result;
  ir::Copier copier(graph, result);
  copier.copy_inputs();
  for (const ir::Node& node : graph.nodes()) {
    if (const auto* choice = node.op.as<ops::If>()) {
      const ir::Refs operands = copier.begin_node(node);
      copier.end_node(node, result.add_graph(*choice->branch(*condition++), std::span(operands).subspan(1)));
    } else {
      copier.copy_node(node);
    }
  }
  copier.copy_outputs();
  return with_branches_taken(result, options, inputs);
}

/// The plan's steps, and one for each loop as a whole.
PlanReport with_loops(PlanReport report, const ir::Graph& graph) {
  for (const ir::Node& node : graph.nodes()) {
    if (node.op.is<ops::Loop>())
      report.steps.push_back({"runtime", "Loop", {to_string(passes::source_of(graph, node.outputs[0]))}});
  }
  return report;
}

std::vector<BackendShare> shares_of(const PlanReport& plan, std::vector<std::string> backends) {
  for (const StepReport& step : plan.steps) {
    if (std::ranges::count(backends, step.backend) == 0) backends.push_back(step.backend);
  }
  std::vector<BackendShare> shares;
  for (const std::string& backend : backends) {
    BackendShare& share = shares.emplace_back(BackendShare{backend});
    std::set<std::string> nodes;
    for (const StepReport& step : plan.steps) {
      if (step.backend != backend) continue;
      ++share.steps;
      share.operations += step.operations;
      nodes.insert(step.nodes.begin(), step.nodes.end());
    }
    share.nodes = std::ssize(nodes);
  }
  return shares;
}

/// Later backends get only what the first leaves, so they may well have nothing to do. By default, the
/// reference stands in for cpu as a matter of course.
void require_work_of_first_backend(CheckReport& report, const PlanReport& plan, const Options& options) {
  if (report.backends.front().steps > 0 || options.backends == Options().backends) return;
  const auto refused =
      std::ranges::find_if(plan.steps, [](const StepReport& step) { return !step.fallback_reason.empty(); });
  report.is_vacuous = true;
  report.failure = text("nothing ran on {}{}", options.backends.front(),
                        refused != plan.steps.end() ? text(" ({})", refused->fallback_reason) : "");
}

void draw_conclusions(CheckReport& report) {
  const auto first = [&](const auto& holds) {
    const auto found = std::ranges::find_if(report.values, holds);
    return found == report.values.end() ? std::nullopt
                                        : std::optional<std::size_t>(found - report.values.begin());
  };
  report.first_wrong = first([](const CheckedValue& value) { return !value.own.is_within(); });
  report.first_drift = first([](const CheckedValue& value) { return !value.accumulated.is_within(); });
  report.first_not_finite = first([](const CheckedValue& value) { return value.has_nan || value.overflows; });
  if (report.first_wrong && report.first_drift >= report.first_wrong) report.first_drift.reset();
  // Drift that the outputs do not show is harmless, as where a small variance loses digits.
  report.passed =
      report.failure.empty() && !report.first_wrong &&
      std::ranges::all_of(report.outputs, [](const auto& output) { return output.second.is_within(); });
}

}  // namespace

CheckReport check(const Graph& model, const Options& given_options, std::span<const Tensor> given_inputs,
                  std::optional<double> tolerance) {
  require_argument(tolerance.value_or(0) >= 0, "the tolerance cannot be {}", tolerance.value_or(0));
  const ir::Graph& file = Internals::graph(model);
  Options options = given_options;
  const ir::Graph source = options.state ? passes::pair_state(file, std::exchange(options.state, {})) : file;
  options.observer = nullptr;
  const std::vector<std::string> names = std::exchange(options.outputs, {});
  const ir::Graph whole =
      laid_bare(names.empty() ? source : passes::with_outputs(source, passes::find_values(source, names)));
  std::vector<Tensor> inputs = with_first_state(source, file.dimension_names, given_inputs);
  const Session session(Internals::wrap(whole), options);
  Internals::impl(session).model()->check_inputs(inputs);

  const ir::Graph graph = with_branches_taken(whole, options, inputs);
  const Tolerances tolerances(graph, options.precision, tolerance);
  const PlanReport planned = plan(session, inputs);
  const PlanReport steps = with_loops(planned, graph);
  const std::vector<Boundary> boundaries = find_boundaries(graph, steps);
  std::vector<ir::Output> shown;
  shown.reserve(boundaries.size() + graph.outputs().size());
  for (const Boundary& boundary : boundaries)
    shown.push_back({graph.value(boundary.value).name, boundary.value});
  shown.insert(shown.end(), graph.outputs().begin(), graph.outputs().end());
  const ir::Graph exposed = passes::with_outputs(graph, shown);
  const std::vector<Tensor> expected = run_unoptimized(exposed, options, inputs);

  CheckReport report{.backends = shares_of(planned, options.backends)};
  require_work_of_first_backend(report, planned, options);
  const auto try_to_run = [&](const Session& tried, ir::Tensors arguments) -> std::vector<Tensor> {
    try {
      return tried.run(arguments);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::invalid_argument) throw;
      if (report.failure.empty()) report.failure = error.what();
      return {};
    }
  };
  const std::vector<Tensor> outputs = try_to_run(session, inputs);
  // Showing a value can add a step, such as a transpose, that the model itself does not need.
  options.strict = false;
  const std::vector<Tensor> accumulated = try_to_run(Session(Internals::wrap(exposed), options), inputs);
  inputs.insert(inputs.end(), expected.begin(), expected.begin() + std::ssize(boundaries));
  const std::vector<Tensor> own =
      try_to_run(Session(Internals::wrap(cut_at(graph, boundaries)), options), inputs);

  std::vector<ir::ValueId> cuts(boundaries.size());
  std::ranges::transform(boundaries, cuts.begin(), &Boundary::value);
  const std::vector<Fidelity> alone = runtime::fidelities(graph, steps, options.precision, cuts);
  const std::vector<Fidelity> in_model = runtime::fidelities(graph, steps, options.precision);
  // Outside the promise of the same bytes, each quantized operator may add a step.
  std::int64_t operators = 1;
  for (std::size_t i = 0; i < boundaries.size(); ++i) {
    CheckedValue& checked = report.values.emplace_back(CheckedValue{shown[i].name, *boundaries[i].step});
    const auto fused = std::max<std::int64_t>(std::ssize(checked.step.nodes), 1);
    operators += fused;
    if (!own.empty()) checked.own = compare(own[i], expected[i], alone[cuts[i]], tolerances, fused);
    if (accumulated.empty()) continue;
    checked.accumulated = compare(accumulated[i], expected[i], in_model[cuts[i]], tolerances, operators);
    look_for_not_finite(checked, accumulated[i], expected[i]);
  }
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const ir::Output& output = graph.outputs()[i];
    report.outputs.emplace_back(output.name, compare(outputs[i], expected[boundaries.size() + i],
                                                     in_model[output.value], tolerances, operators));
  }
  draw_conclusions(report);
  return report;
}

}  // namespace ulna::unstable
