#include "graph/internals.h"
#include "runtime/run_queue.h"
#include "runtime/session_impl.h"
#include "runtime/transfer.h"

namespace ulna {
namespace {

using runtime::filled;
using runtime::on_host;

/// Lets go of a caller's tensors however a run ends.
class Binding {
 public:
  explicit Binding(runtime::State& state) : state_(state) {}
  Binding(const Binding&) = delete;
  Binding& operator=(const Binding&) = delete;
  ~Binding() { state_.release(); }

 private:
  runtime::State& state_;
};

}  // namespace

Session::Impl::Impl(std::shared_ptr<const runtime::Model> model)
    : model_(std::move(model)), state_(*model_) {}

void Session::Impl::reset_state() {
  const std::scoped_lock lock(state_mutex_);
  state_.reset();
}

std::vector<Tensor> Session::Impl::arguments_for(ir::Tensors inputs) {
  model_->check_inputs(inputs);
  const std::scoped_lock lock(state_mutex_);
  const Binding binding(state_);
  std::vector<Tensor> arguments;
  for (const Tensor& argument : state_.bind(inputs)) {
    const Tensor readable = on_host(argument);
    arguments.push_back(model_->state.slots.empty() ? readable
                                                    : Tensor::copy_of(readable.type(), readable.bytes()));
  }
  return arguments;
}

/// The plan that can write straight into the outputs, if there is one.
std::shared_ptr<const runtime::Plan> Session::Impl::direct_plan(ir::Tensors arguments) const {
  return model_->observed.empty() ? model_->program->single_plan(arguments) : nullptr;
}

/// Gives the outputs and then the state.
std::vector<Tensor> Session::Impl::run_program(ir::Tensors arguments, runtime::Workspace& workspace) const {
  std::vector<Tensor> on_the_host;
  std::ranges::transform(arguments, std::back_inserter(on_the_host), on_host);
  std::vector<Tensor> results = model_->program->run(on_the_host, workspace);
  const auto first_observed = results.begin() + std::ssize(model_->outputs);
  auto result = first_observed;
  for (const auto& [node, value] : model_->observed)
    model_->environment.options().observer(node, value, *result++);
  results.erase(first_observed, result);
  return results;
}

/// Hands over the results of a program, which may be the very inputs or constants.
std::vector<Tensor> Session::Impl::deliver(std::vector<Tensor> results, ir::Tensors inputs,
                                           std::optional<ir::Tensors> outputs) const {
  const compiler::MemoryBudget& memory = model_->environment.memory();
  ir::Types types;
  for (std::size_t i = 0; i < results.size(); ++i) {
    Tensor& result = results[i];
    types.push_back({result.dtype(), result.shape(), model_->outputs[i].type.quantization});
    result = result.view_as(types.back());
    // What the caller keeps must not go on counting against a limit.
    if (!outputs && (result.owner().use_count() != 1 || memory.is_limited()))
      result = filled(memory.result(result.type()), result);
  }
  if (!outputs) return results;
  model_->check_outputs(types, inputs, *outputs);
  for (std::size_t i = 0; i < results.size(); ++i) filled((*outputs)[i], results[i]);
  return {};
}

std::vector<Tensor> Session::Impl::run(ir::Tensors inputs, std::optional<ir::Tensors> outputs,
                                       const RunOptions& options) {
  model_->check_inputs(inputs);
  const compiler::Stop stop(&options);
  stop.check();
  std::unique_lock turn(state_mutex_, std::defer_lock);
  const bool has_state = !model_->state.slots.empty();
  // On the system's clock, because ThreadSanitizer does not see a lock that waits on the steady one.
  while (has_state && !turn.try_lock() &&
         !turn.try_lock_until(std::chrono::system_clock::now() + std::chrono::milliseconds(5)))
    stop.check();

  runtime::WorkspacePool::Loan workspace(model_->workspaces);
  (*workspace).stop = stop;
  runtime::FallbackWatch::Timer timer(model_->fallback_watch, *workspace);
  std::vector<Tensor> results = model_->environment.until_halves_suffice([&] {
    return has_state ? run_with_state(inputs, outputs, *workspace)
                     : run_without_state(inputs, outputs, *workspace);
  });
  timer.judge(model_->environment);
  return results;
}

std::vector<Tensor> Session::Impl::run_without_state(ir::Tensors inputs, std::optional<ir::Tensors> outputs,
                                                     runtime::Workspace& workspace) const {
  const std::shared_ptr<const runtime::Plan> plan = direct_plan(inputs);
  if (!plan) return deliver(run_program(inputs, workspace), inputs, outputs);
  std::vector<Tensor> results;
  if (outputs) {
    model_->check_outputs(plan->output_types(), inputs, *outputs);
  } else {
    results = model_->results->make(plan->output_types());
  }
  plan->run(inputs, outputs.value_or(results), workspace);
  return results;
}

std::vector<Tensor> Session::Impl::run_with_state(ir::Tensors inputs, std::optional<ir::Tensors> outputs,
                                                  runtime::Workspace& workspace) try {
  const std::size_t ports = model_->outputs.size();
  const Binding binding(state_);
  const ir::Tensors arguments = state_.bind(inputs);
  std::vector<Tensor> visible;
  if (const std::shared_ptr<const runtime::Plan> plan = direct_plan(arguments)) {
    const ir::Types& types = plan->output_types();
    if (outputs) {
      model_->check_outputs(types, inputs, *outputs);
    } else {
      visible = model_->results->make(std::span(types).first(ports));
    }
    const std::span results = state_.prepare_for(*plan);
    std::ranges::copy(outputs.value_or(visible), results.begin());
    plan->run(arguments, results, workspace);
  } else {
    std::vector<Tensor> results = run_program(arguments, workspace);
    const std::vector<Tensor> hidden(results.begin() + std::ssize(model_->outputs), results.end());
    results.resize(ports);
    visible = deliver(std::move(results), inputs, outputs);
    state_.adopt(hidden);
  }
  state_.commit();
  return visible;
} catch (const compiler::HalfOverflow&) {
  throw;
} catch (const Error& error) {
  throw state_.explain(error);
}

Session::Session(const Graph& graph, const Options& options)
    : impl_(
          std::make_shared<Impl>(std::make_shared<const runtime::Model>(Internals::graph(graph), options))) {}
Session::Session(std::shared_ptr<Impl> impl) : impl_(std::move(impl)) {}
Session::Session(Session&&) noexcept = default;
Session& Session::operator=(Session&&) noexcept = default;
Session::~Session() = default;

std::span<const Port> Session::inputs() const noexcept { return impl_->model()->inputs; }
std::span<const Port> Session::outputs() const noexcept { return impl_->model()->outputs; }

std::vector<Tensor> Session::run(std::span<const Tensor> inputs, const RunOptions& options) const {
  return impl_->run(inputs, std::nullopt, options);
}

void Session::run(std::span<const Tensor> inputs, std::span<const Tensor> outputs,
                  const RunOptions& options) const {
  impl_->run(inputs, ir::Tensors(outputs), options);
}

std::future<std::vector<Tensor>> Session::run_async(std::vector<Tensor> inputs,
                                                    const RunOptions& options) const {
  const auto promise = std::make_shared<std::promise<std::vector<Tensor>>>();
  std::future future = promise->get_future();
  run_async(std::move(inputs), options, [promise](std::vector<Tensor> outputs, std::exception_ptr error) {
    error ? promise->set_exception(std::move(error)) : promise->set_value(std::move(outputs));
  });
  return future;
}

void Session::run_async(std::vector<Tensor> inputs, const RunOptions& options, Callback callback) const {
  require_argument(static_cast<bool>(callback), "run_async needs a callback");
  impl_->model()->check_inputs(inputs);
  auto job = [impl = impl_, inputs = std::move(inputs), options,
              callback = std::move(callback)](const std::stop_token& exiting) mutable {
    RunOptions own = options;
    own.should_stop = [&] {
      return exiting.stop_requested() || (options.should_stop && options.should_stop());
    };
    std::vector<Tensor> outputs;
    std::exception_ptr error;
    try {
      outputs = impl->run(inputs, std::nullopt, own);
    } catch (...) {
      error = std::current_exception();
    }
    // First, so that whoever hears of the last result may free what the session borrows.
    impl = nullptr;
    inputs.clear();
    callback(std::move(outputs), std::move(error));
  };
  const void* sequence = impl_->model()->state.slots.empty() ? nullptr : impl_.get();
  runtime::RunQueue::shared().add({std::move(job), options.priority, sequence});
}

void Session::reset_state() { impl_->reset_state(); }

Session Session::clone() const { return Session(std::make_shared<Impl>(impl_->model())); }

}  // namespace ulna
