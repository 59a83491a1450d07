#include <fmt/format.h>

#include <algorithm>

#include "commands.h"
#include "inputs.h"
#include "terminal.h"
#include "tools/common/files.h"
#include "ulna/unstable/files.h"
#include "ulna/unstable/onnx_header.h"

namespace ulna::cli {
namespace {

using DimensionNames = decltype(InspectResult::dimension_names);

/// Only the ports that have a named open dimension get an entry.
void add_dimension_names(DimensionNames& all, std::span<const Port> ports,
                         const unstable::OnnxHeader& header) {
  for (const Port& port : ports) {
    const Shape& shape = port.type.shape;
    const auto declared = header.shapes.find(port.name);
    if (declared == header.shapes.end() || !shape.has_rank() || std::ssize(declared->second) != shape.rank())
      continue;
    std::vector<std::string> names(shape.rank());
    for (int axis = 0; axis < shape.rank(); ++axis) {
      if (shape[axis] == any) names[axis] = declared->second[axis].name;
    }
    if (!std::ranges::all_of(names, &std::string::empty)) all[port.name] = std::move(names);
  }
}

std::string with_names(const TensorType& type, std::vector<std::string> dims) {
  for (int axis = 0; axis < type.shape.rank(); ++axis) {
    if (dims[axis].empty()) dims[axis] = type.shape[axis] == any ? "?" : std::to_string(type.shape[axis]);
  }
  std::string text = to_string(type);
  const std::string shape = to_string(type.shape);
  return text.replace(text.find(shape), shape.size(), fmt::format("[{}]", fmt::join(dims, ",")));
}

void print_ports(std::string_view title, std::span<const Port> ports, const DimensionNames& all) {
  fmt::print("{}\n", title);
  Table table("<<");
  for (const Port& port : ports) {
    const auto names = all.find(port.name);
    table.add({port.name, names == all.end() ? to_string(port.type) : with_names(port.type, names->second)});
  }
  table.print("  ");
}

bool asks_for_a_plan(const Options& options) {
  return options.strict || options.backends != Options().backends || options.precision != Precision::fp32 ||
         !options.outputs.empty() || options.memory_limit != 0 || options.opencl.tuning != Tuning::none;
}

void print_plan(const unstable::PlanReport& plan) {
  fmt::print("Plan\n");
  Table table("><<<");
  int index = 0;
  for (const unstable::StepReport& step : plan.steps) {
    table.add(
        {std::to_string(index++), step.backend, step.kernel, fmt::format("{}", fmt::join(step.nodes, ", "))});
    if (!step.fallback_reason.empty()) table.add({"", "", "", "fell back: " + step.fallback_reason});
  }
  table.print("  ");
  fmt::print("Memory\n  {} of packed weights, and {} of workspace for each concurrent run\n",
             format_bytes(static_cast<double>(plan.weight_bytes)),
             format_bytes(static_cast<double>(plan.workspace_bytes)));
  if (plan.device_workspace_bytes != 0)
    fmt::print("  {} of workspace on the device\n",
               format_bytes(static_cast<double>(plan.device_workspace_bytes)));
  for (const std::string& text : plan.notes) fmt::print("Note: {}\n", printable(text));
}

}  // namespace

InspectResult inspect(const Arguments& arguments) {
  const Graph graph = load_for_inputs(arguments);
  InspectResult result{graph.inputs(), graph.outputs(), unstable::operator_counts(graph), {}};
  if (arguments.plan || !arguments.dot.empty()) {
    const Session session(graph, arguments.session);
    result.outputs.assign(session.outputs().begin(), session.outputs().end());
    const unstable::PlanReport plan =
        unstable::plan(session, gather_inputs(session.inputs(), arguments, Purpose::looking));
    if (!arguments.dot.empty()) tools::write_file(arguments.dot, to_dot(unstable::nodes(graph), plan));
    if (arguments.plan) result.plan = plan;
  } else if (!arguments.shapes.empty() || asks_for_a_plan(arguments.session)) {
    note("--shape and the flags that say how to run have no effect without --plan");
  }
  if (const auto header = unstable::read_onnx_header(unstable::files_of(graph).at("").bytes)) {
    add_dimension_names(result.dimension_names, result.inputs, *header);
    add_dimension_names(result.dimension_names, result.outputs, *header);
  }
  return result;
}

void print_text(const InspectResult& result) {
  print_ports("Inputs", result.inputs, result.dimension_names);
  print_ports("Outputs", result.outputs, result.dimension_names);
  fmt::print("Operators\n");
  Table table("><");
  for (const auto& [name, count] : result.operators) table.add({std::to_string(count), name});
  table.print("  ");
  if (result.plan) print_plan(*result.plan);
}

}  // namespace ulna::cli
