#include "core/memory.h"
#include "graph/internals.h"
#include "passes/passes.h"
#include "runtime/session_impl.h"

namespace ulna {
namespace {

Tensor copy_of(const Tensor& tensor) { return Tensor::copy_of(tensor.type(), tensor.bytes()); }

void check_tensor(std::string_view role, const std::string& name, const TensorType& wanted,
                  const Tensor& given) {
  require_argument(static_cast<bool>(given), "{} '{}' is not a tensor", role, name);
  require_argument(given.dtype() == wanted.dtype, "{} '{}' must have element type {}, not {}", role, name,
                   wanted.dtype, given.dtype());
  require_argument(may_equal(given.shape(), wanted.shape), "{} '{}' must have shape {}, not {}", role, name,
                   wanted.shape, given.shape());
  require_argument(!given.quantization() || given.quantization() == wanted.quantization,
                   "{} '{}' must be {}, not {}", role, name, wanted, given.type());
  const std::size_t alignment = std::max(bits_of(wanted.dtype) / 8, 1);
  require_argument(reinterpret_cast<std::uintptr_t>(given.bytes().data()) % alignment == 0,
                   "the memory of {} '{}' is not aligned for {}", role, name, wanted.dtype);
}

void check_count(std::string_view role, const std::vector<Port>& ports, ir::Tensors given) {
  if (given.size() == ports.size()) return;
  fail(ErrorKind::invalid_argument, "the model has {} {}{} ({}), but {} {} given", ports.size(), role,
       ports.size() == 1 ? "" : "s", join(ports | std::views::transform(&Port::name)), given.size(),
       given.size() == 1 ? "was" : "were");
}

bool overlap(const Tensor& a, const Tensor& b) {
  const std::less<> before;
  return !a.bytes().empty() && !b.bytes().empty() &&
         before(a.bytes().data(), std::to_address(b.bytes().end())) &&
         before(b.bytes().data(), std::to_address(a.bytes().end()));
}

void check_outputs(const std::vector<Port>& ports, std::span<const TensorType> types, ir::Tensors inputs,
                   ir::Tensors outputs) {
  check_count("output", ports, outputs);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    check_tensor("output", ports[i].name, types[i], outputs[i]);
    const auto overlaps = [&](const Tensor& other) { return overlap(outputs[i], other); };
    require_argument(
        std::ranges::none_of(inputs, overlaps) && std::ranges::none_of(outputs.first(i), overlaps),
        "output '{}' overlaps an input or another output", ports[i].name);
  }
}

/// Hands over the results of a run in stages, which may be the very inputs or constants.
std::vector<Tensor> deliver(std::vector<Tensor> results, const std::vector<Port>& ports, ir::Tensors inputs,
                            std::optional<ir::Tensors> outputs) {
  for (std::size_t i = 0; i < results.size(); ++i) {
    results[i] = results[i].view_as({results[i].dtype(), results[i].shape(), ports[i].type.quantization});
    if (!outputs && results[i].owner().use_count() != 1) results[i] = copy_of(results[i]);
  }
  if (!outputs) return results;
  ir::Types types;
  for (const Tensor& result : results) types.push_back(result.type());
  check_outputs(ports, types, inputs, *outputs);
  for (std::size_t i = 0; i < results.size(); ++i)
    std::ranges::copy(results[i].bytes(), (*outputs)[i].mutable_bytes().data());
  return {};
}

std::vector<Shape> state_shapes_of(const ir::Graph& graph) {
  std::vector<Shape> shapes;
  for (const ir::ValueId input : std::span(graph.inputs()).last(graph.state.size()))
    shapes.push_back(graph.type(input).shape);
  return shapes;
}

std::unique_ptr<const runtime::Program> prepare(const ir::Graph& graph,
                                                const runtime::Environment& environment) {
  try {
    return make_program(passes::optimize(graph), environment);
  } catch (const Error& error) {
    if (graph.source.empty()) throw;
    throw in_context(graph.source, error);
  }
}

}  // namespace

namespace runtime {

Model::Model(const ir::Graph& graph, const Options& options)
    : inputs(visible_inputs(graph)),
      outputs(visible_outputs(graph)),
      first_state(graph.state),
      state_shapes(state_shapes_of(graph)),
      environment(options),
      program(prepare(graph, environment)) {}

Model::Loan::Loan(const Model& model) : model_(model) {
  const std::scoped_lock lock(model.mutex_);
  if (model.idle_workspaces_.empty()) model.idle_workspaces_.emplace_back();
  held_.splice(held_.begin(), model.idle_workspaces_, model.idle_workspaces_.begin());
}

Model::Loan::~Loan() {
  held_.front().tracer = nullptr;
  const std::scoped_lock lock(model_.mutex_);
  model_.idle_workspaces_.splice(model_.idle_workspaces_.begin(), held_);
}

void Model::check_inputs(ir::Tensors tensors) const {
  check_count("input", inputs, tensors);
  for (std::size_t i = 0; i < inputs.size(); ++i)
    check_tensor("input", inputs[i].name, inputs[i].type, tensors[i]);
}

}  // namespace runtime

Session::Impl::Impl(std::shared_ptr<const runtime::Model> model) : model_(std::move(model)) { reset_state(); }

void Session::Impl::reset_state() {
  const std::scoped_lock lock(state_mutex_);
  arguments_.resize(model_->inputs.size() + model_->first_state.size());
  results_.resize(model_->outputs.size() + model_->first_state.size());
  std::ranges::transform(model_->first_state, arguments_.begin() + std::ssize(model_->inputs), copy_of);
}

std::vector<Tensor> Session::Impl::arguments_for(ir::Tensors inputs) {
  model_->check_inputs(inputs);
  const std::scoped_lock lock(state_mutex_);
  std::vector<Tensor> arguments(inputs.begin(), inputs.end());
  for (const Tensor& state : std::span(arguments_).subspan(inputs.size()))
    arguments.push_back(copy_of(state));
  return arguments;
}

std::vector<Tensor> Session::Impl::run(ir::Tensors inputs, std::optional<ir::Tensors> outputs) {
  model_->check_inputs(inputs);
  runtime::Model::Loan workspace(*model_);
  if (!model_->first_state.empty()) return run_with_state(inputs, outputs, *workspace);

  const std::shared_ptr<const runtime::Plan> plan = model_->program->single_plan(inputs);
  if (!plan) return deliver(model_->program->run(inputs, *workspace), model_->outputs, inputs, outputs);
  if (!outputs) return run_plan(*plan, inputs, *workspace);
  check_outputs(model_->outputs, plan->output_types(), inputs, *outputs);
  plan->run(inputs, *outputs, *workspace);
  return {};
}

std::vector<Tensor> Session::Impl::run_with_state(ir::Tensors inputs, std::optional<ir::Tensors> outputs,
                                                  runtime::Workspace& workspace) {
  const std::scoped_lock lock(state_mutex_);
  const std::vector<Port>& ports = model_->outputs;
  const std::span state = std::span(arguments_).subspan(inputs.size());
  const std::span next_state = std::span(results_).subspan(ports.size());
  std::ranges::copy(inputs, arguments_.begin());

  std::vector<Tensor> visible;
  if (const std::shared_ptr<const runtime::Plan> plan = model_->program->single_plan(arguments_)) {
    const ir::Types& types = plan->output_types();
    if (outputs) check_outputs(ports, types, inputs, *outputs);
    for (std::size_t i = 0; i < types.size(); ++i) {
      if (i < ports.size()) {
        results_[i] = outputs ? (*outputs)[i] : visible.emplace_back(uninitialised_tensor(types[i]));
      } else if (!results_[i] || results_[i].type() != types[i]) {
        results_[i] = uninitialised_tensor(types[i]);
      }
    }
    plan->run(arguments_, results_, workspace);
  } else {
    std::vector<Tensor> results = model_->program->run(arguments_, workspace);
    std::ranges::transform(std::span(results).subspan(ports.size()), next_state.begin(), copy_of);
    results.resize(ports.size());
    visible = deliver(std::move(results), ports, inputs, outputs);
  }
  for (std::size_t i = 0; i < state.size(); ++i) {
    require_argument(may_equal(next_state[i].shape(), model_->state_shapes[i]),
                     "the model's state cannot change from {} to {}", state[i].shape(),
                     next_state[i].shape());
  }
  std::ranges::swap_ranges(state, next_state);
  std::fill_n(arguments_.begin(), inputs.size(), Tensor());
  std::fill_n(results_.begin(), ports.size(), Tensor());
  return visible;
}

Session::Session(const Graph& graph, const Options& options)
    : impl_(
          std::make_unique<Impl>(std::make_shared<const runtime::Model>(Internals::graph(graph), options))) {}
Session::Session(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
Session::Session(Session&&) noexcept = default;
Session& Session::operator=(Session&&) noexcept = default;
Session::~Session() = default;

std::span<const Port> Session::inputs() const noexcept { return impl_->model()->inputs; }
std::span<const Port> Session::outputs() const noexcept { return impl_->model()->outputs; }

std::vector<Tensor> Session::run(std::span<const Tensor> inputs) const {
  return impl_->run(inputs, std::nullopt);
}

void Session::run(std::span<const Tensor> inputs, std::span<const Tensor> outputs) const {
  impl_->run(inputs, ir::Tensors(outputs));
}

void Session::reset_state() { impl_->reset_state(); }

Session Session::clone() const { return Session(std::make_unique<Impl>(impl_->model())); }

}  // namespace ulna
