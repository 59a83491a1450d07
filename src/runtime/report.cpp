#include "ulna/unstable/report.h"

#include "graph/internals.h"
#include "ops/convert.h"
#include "ops/detection.h"
#include "ops/reduce.h"
#include "ops/reshape.h"
#include "passes/expose.h"
#include "runtime/session_impl.h"

namespace ulna::unstable {
namespace {

/// Lists steps in the order in which they first run. A step in a loop appears once, with its totals, even if
/// its turns follow different plans.
class Recorder final : public runtime::Tracer {
 public:
  explicit Recorder(int runs) : runs_(runs) {}

  void begin_run(int run) { run_ = run; }

  void on_step(const runtime::Plan& plan, const runtime::Part& part, std::size_t step,
               double seconds) override {
    const auto [found, is_new] = rows_of_steps_.try_emplace({&part, step});
    if (is_new) found->second = row_for(plan, part, step);
    Row& row = rows_[found->second];
    row.seconds[run_] += seconds;
    if (run_ != row.first_run) return;
    const compiler::StepInfo& info = part.executable->describe().steps[step];
    row.report.operations += info.operations;
    row.report.bytes += info.bytes;
    row.report.live_bytes = std::max(row.report.live_bytes, info.live_bytes + plan.bytes_beside(part));
  }

  PlanReport report(const runtime::Environment& environment) {
    PlanReport report;
    for (Row& row : rows_) {
      std::ranges::sort(row.seconds);
      report.steps.emplace_back(row.report).seconds = row.seconds[runs_ / 2];
    }
    std::set<std::string> notes;
    for (const std::shared_ptr<const runtime::Plan>& plan : repeats_ | std::views::keys) {
      report.workspace_bytes = std::max(report.workspace_bytes, plan->workspace_size());
      for (const runtime::Part& part : plan->parts()) {
        notes.merge(std::set(part.executable->describe().notes));
        report.device_workspace_bytes =
            std::max(report.device_workspace_bytes, part.executable->describe().device_workspace_size);
      }
    }
    report.weight_bytes = environment.weights().size();
    report.notes.assign(notes.begin(), notes.end());
    return report;
  }

 private:
  struct Row {
    StepReport report;
    int first_run;
    std::vector<double> seconds;
  };
  /// A step's backend, kernel and nodes.
  using Identity = std::tuple<std::string, std::string, std::vector<std::string>>;

  std::size_t row_for(const runtime::Plan& plan, const runtime::Part& part, std::size_t step) {
    const compiler::StepInfo& info = part.executable->describe().steps[step];
    StepReport report{.backend = std::string(part.backend),
                      .kernel = info.kernel,
                      .nodes = {},
                      .fallback_reason = part.fallback_reason,
                      .integer = info.integer};
    if (info.origins) {
      for (const ir::Origin& origin : *info.origins) report.nodes.push_back(to_string(origin));
    }
    const Identity identity{report.backend, report.kernel, report.nodes};
    const auto [row, is_new] = rows_by_identity_.try_emplace(
        {identity, repeats_[plan.shared_from_this()][identity]++}, rows_.size());
    if (is_new) rows_.push_back({std::move(report), run_, std::vector<double>(runs_)});
    return row->second;
  }

  int runs_;
  int run_ = 0;
  std::vector<Row> rows_;
  /// Steps of one plan that look alike are told apart by counting them.
  std::map<std::pair<Identity, int>, std::size_t> rows_by_identity_;
  std::map<std::shared_ptr<const runtime::Plan>, std::map<Identity, int>> repeats_;
  std::map<std::pair<const runtime::Part*, std::size_t>, std::size_t> rows_of_steps_;
};

const ir::Node* maker_of(const ir::Graph& graph, ir::ValueId value) {
  const ir::NodeId producer = graph.value(value).producer;
  return producer == ir::none ? nullptr : &graph.nodes()[producer];
}

/// The value as it was before the nodes that only change its shape or the way it is stored.
ir::ValueId before_repacking(const ir::Graph& graph, ir::ValueId value) {
  while (const ir::Node* node = maker_of(graph, value)) {
    const ir::Op& op = node->op;
    if (!op.is<ops::Reshape>() && !op.is<ops::Squeeze>() && !op.is<ops::Unsqueeze>() &&
        !op.is<ops::Recode>() && !op.is<ops::Cast>())
      break;
    value = node->inputs[0];
  }
  return value;
}

}  // namespace

OutputRoles output_roles(const Graph& model) {
  const ir::Graph& graph = Internals::graph(model);
  std::vector<ir::ValueId> sources(graph.outputs().size() - graph.state.size());
  for (std::size_t i = 0; i < sources.size(); ++i)
    sources[i] = before_repacking(graph, graph.outputs()[i].value);
  const auto place_of = [&](ir::ValueId value) {
    return static_cast<std::size_t>(std::ranges::find(sources, value) - sources.begin());
  };
  OutputRoles roles;
  for (std::size_t i = 0; i < sources.size(); ++i) {
    const ir::Node* node = maker_of(graph, sources[i]);
    if (node == nullptr) continue;
    if (node->op.is<ops::Softmax>()) roles.softmaxes.push_back(i);
    const auto* process = node->op.as<ops::DetectionPostProcess>();
    if (process == nullptr || roles.detector) continue;
    DetectorOutputs found{place_of(node->outputs[0]), place_of(node->outputs[1]), place_of(node->outputs[2]),
                          static_cast<std::size_t>(process->classes)};
    if (std::max({found.boxes, found.classes, found.scores}) == sources.size()) continue;
    for (std::size_t j = 0; j < sources.size(); ++j) {
      if (maker_of(graph, sources[j]) == node) found.all.push_back(j);
    }
    roles.detector = std::move(found);
  }
  return roles;
}

std::vector<NodeReport> nodes(const Graph& model) {
  const ir::Graph& graph = Internals::graph(model);
  std::vector<NodeReport> reports;
  std::map<ir::ValueId, std::size_t> makers;
  const auto add_source = [&](ir::ValueId value) {
    const auto maker = makers.find(value);
    if (maker == makers.end() || maker->second + 1 == reports.size()) return;
    const std::pair source(maker->second, graph.type(value));
    if (std::ranges::count(reports.back().sources, source) == 0) reports.back().sources.push_back(source);
  };
  for (const ir::ValueId input : graph.inputs()) {
    makers[input] = reports.size();
    reports.push_back({graph.value(input).name, true});
  }
  ir::Origins current;
  for (const ir::Node& node : graph.nodes()) {
    if (std::ranges::none_of(node.inputs, [&](ir::ValueId input) { return makers.contains(input); }))
      continue;
    if (!node.origins || node.origins != current)
      reports.push_back({to_string(passes::source_of(graph, node.outputs[0]))});
    current = node.origins;
    std::ranges::for_each(node.inputs, add_source);
    for (const ir::ValueId output : node.outputs) makers[output] = reports.size() - 1;
  }
  for (const ir::Output& output : graph.outputs()) {
    reports.push_back({output.name, true});
    add_source(output.value);
  }
  return reports;
}

PlanReport plan(const Session& session, std::span<const Tensor> inputs) {
  auto& impl = Internals::impl(session);
  const std::shared_ptr<const runtime::Plan> single =
      impl.model()->program->single_plan(impl.arguments_for(inputs));
  if (!single) {
    PlanReport report = profile(session, inputs, 1);
    for (StepReport& step : report.steps) step.seconds = 0;
    return report;
  }
  Recorder recorder(1);
  for (const runtime::Part& part : single->parts()) {
    for (std::size_t step = 0; step < part.executable->describe().steps.size(); ++step)
      recorder.on_step(*single, part, step, 0);
  }
  return recorder.report(impl.model()->environment);
}

std::optional<std::string> take_warning(const Session& session) {
  const runtime::Model& model = *Internals::impl(session).model();
  std::optional<std::string> overflow = model.environment.take_overflow_warning();
  return overflow ? overflow : model.fallback_watch.take_warning();
}

PlanReport profile(const Session& session, std::span<const Tensor> inputs, int runs) {
  require_argument(runs > 0, "a profile cannot have {} runs", runs);
  auto& impl = Internals::impl(session);
  const runtime::Model& model = *impl.model();
  const std::vector<Tensor> arguments = impl.arguments_for(inputs);
  return model.environment.until_halves_suffice([&] {
    Recorder recorder(runs);
    runtime::WorkspacePool::Loan workspace(model.workspaces);
    (*workspace).tracer = &recorder;
    for (int run = 0; run < runs; ++run) {
      recorder.begin_run(run);
      model.program->run(arguments, *workspace);
    }
    return recorder.report(model.environment);
  });
}

}  // namespace ulna::unstable
