#include "runtime/model.h"

#include "graph/internals.h"
#include "passes/expose.h"
#include "passes/pair_state.h"
#include "passes/passes.h"

namespace ulna::runtime {
namespace {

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
  if (a.is_on_device() && b.is_on_device())
    return Internals::device_memory(a)->overlaps(*Internals::device_memory(b));
  const std::less<> before;
  return !a.bytes().empty() && !b.bytes().empty() &&
         before(a.bytes().data(), std::to_address(b.bytes().end())) &&
         before(b.bytes().data(), std::to_address(a.bytes().end()));
}

}  // namespace

Model::Model(const ir::Graph& graph, const Options& options) : environment(options) {
  try {
    prepare(graph);
  } catch (const Error& error) {
    if (graph.source.empty()) throw;
    throw in_context(graph.source, error);
  }
}

void Model::prepare(const ir::Graph& source) {
  const Options& options = environment.options();
  // Most sessions need no copy of the graph.
  std::optional<ir::Graph> changed;
  const auto graph = [&]() -> const ir::Graph& { return changed ? *changed : source; };
  if (options.state) changed = passes::pair_state(source, options.state);
  if (!options.outputs.empty())
    changed = passes::with_outputs(graph(), passes::find_values(graph(), options.outputs));
  inputs = visible_inputs(graph());
  outputs = visible_outputs(graph());
  if (options.observer) {
    std::vector<ir::Output> all = passes::visible_outputs_of(graph());
    for (const ir::ValueId value : passes::source_results(graph())) {
      observed.push_back({passes::source_of(graph(), value).name, graph().value(value).name});
      all.push_back({observed.back().value, value});
    }
    changed = passes::with_outputs(graph(), all);
  }
  ir::Graph optimized = passes::optimize(graph(), environment.backends().front()->target());
  state = passes::lay_out_state(optimized, graph(), source.dimension_names);
  changed.reset();
  program = make_program(optimized, environment);
}

void Model::check_inputs(ir::Tensors tensors) const {
  check_count("input", inputs, tensors);
  for (std::size_t i = 0; i < inputs.size(); ++i)
    check_tensor("input", inputs[i].name, inputs[i].type, tensors[i]);
}

void Model::check_outputs(std::span<const TensorType> types, ir::Tensors given_inputs,
                          ir::Tensors tensors) const {
  check_count("output", outputs, tensors);
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    check_tensor("output", outputs[i].name, types[i], tensors[i]);
    const auto overlaps = [&](const Tensor& other) { return overlap(tensors[i], other); };
    require_argument(
        std::ranges::none_of(given_inputs, overlaps) && std::ranges::none_of(tensors.first(i), overlaps),
        "output '{}' overlaps an input or another output", outputs[i].name);
  }
}

}  // namespace ulna::runtime
