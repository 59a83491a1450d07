#include "runtime/preparation.h"

namespace ulna::runtime {

Preparation::Preparation(compiler::ShapeProgram program, Partition& partition, const Environment& environment,
                         const compiler::CompileContext& context)
    : program_(std::move(program)),
      parts_(std::move(partition.parts)),
      environment_(environment),
      has_failures_(partition.has_failures),
      is_lean_(context.lean),
      overflows_(context.overflowed.size()) {}

std::shared_ptr<const Plan> Preparation::make(const ir::Graph& graph, const PlanRequest& request,
                                              const Environment& environment) {
  const compiler::CompileContext context = environment.compile_context();
  std::vector<passes::Specialisation> trace;
  ir::Graph specialised =
      passes::specialise(graph, request.input_types, request.known_inputs, request.allocator, &trace);
  const std::vector<compiler::Resolved> values = compiler::resolved_values(specialised);
  const compiler::Dims dims = compiler::dims_of(values);
  Partition parts = partition(specialised, dims, environment);
  if (parts.has_failures) trace.clear();
  compiler::ShapeProgram program(std::move(specialised), std::move(trace), std::move(parts.choices));
  std::shared_ptr<const Preparation> preparation(
      new Preparation(std::move(program), parts, environment, context));
  return std::make_shared<const Plan>(std::move(preparation), dims, std::move(parts.executables));
}

std::shared_ptr<const Plan> Preparation::reshape(const PlanRequest& request) const {
  const compiler::CompileContext context = environment_.compile_context();
  if (has_failures_ || is_lean_ != context.lean || overflows_ != context.overflowed.size()) return nullptr;
  const auto choose = [&](const ir::Graph& graph, const ir::Node& node) {
    return choose_backend(graph, node, environment_);
  };
  const std::optional<compiler::OwnedDims> whole =
      program_.run(request.input_types, request.known_inputs, request.allocator, choose);
  if (!whole) return nullptr;
  Executables executables;
  try {
    for (const PreparedPart& part : parts_) {
      const compiler::Dims dims = whole->dims.select(part.piece.originals);
      if (!part.guards.hold(dims)) return nullptr;
      part.require_worth(dims);
      executables.push_back(part.prepared->reshape(dims));
    }
  } catch (const Error& error) {
    // Partitioning anew sends the nodes on to the next backend.
    if (error.kind() != ErrorKind::unsupported && error.kind() != ErrorKind::device) throw;
    return nullptr;
  }
  return std::make_shared<const Plan>(shared_from_this(), whole->dims, std::move(executables));
}

}  // namespace ulna::runtime
