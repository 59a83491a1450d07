#include "runtime/plan.h"

#include "core/memory.h"

namespace ulna::runtime {
namespace {

class PartListener final : public backend::StepListener {
 public:
  PartListener(Tracer* tracer, const Plan& plan, const Part& part)
      : tracer_(tracer), plan_(plan), part_(part) {}

  void on_step(std::size_t step, std::chrono::duration<double> time) override {
    tracer_->on_step(plan_, part_, step, time.count());
  }

 private:
  Tracer* tracer_;
  const Plan& plan_;
  const Part& part_;
};

}  // namespace

Plan::Plan(const ir::Graph& graph, const Environment& environment) : parts_(partition(graph, environment)) {
  backend::StoragePlanner storage(graph);
  std::vector<ir::ValueId> workspaces;
  for (std::size_t step = 0; step < parts_.size(); ++step) {
    for (const ir::ValueId input : parts_[step].inputs) storage.touch(input, step);
    for (const ir::ValueId output : parts_[step].outputs) storage.touch(output, step);
    workspaces.push_back(storage.add_scratch(parts_[step].executable->describe().workspace_size, step));
  }
  workspace_size_ = storage.finish();

  for (std::size_t step = 0; step < parts_.size(); ++step) {
    Binding& binding = bindings_.emplace_back();
    for (const ir::ValueId input : parts_[step].inputs) binding.operands.push_back(storage.location(input));
    for (const ir::ValueId output : parts_[step].outputs)
      binding.operands.push_back(storage.location(output));
    binding.workspace = storage.location(workspaces[step]);
    most_operands_ = std::max(most_operands_, binding.operands.size());
  }
  for (std::size_t i = 0; i < graph.outputs().size(); ++i) {
    const ir::ValueId value = graph.outputs()[i].value;
    output_types_.push_back(graph.type(value));
    const backend::Location location = storage.location(value);
    if (location.region == backend::Location::Region::output && location.index == i) continue;
    copies_.push_back({location, i});
    copied_constants_.push_back(graph.value(value).constant);
  }
}

void Plan::run(ir::Tensors inputs, ir::Tensors outputs, Workspace& workspace) const {
  if (workspace.arena_size < workspace_size_) {
    // Shapes that have grown once tend to go on growing. What is not used is never touched.
    const std::size_t size = std::max(workspace_size_, 2 * workspace.arena_size);
    workspace.arena = nullptr;
    workspace.arena_size = 0;
    workspace.arena = allocate(size);
    workspace.arena_size = size;
  }
  const std::size_t ports = inputs.size() + outputs.size();
  if (workspace.buffers.size() < ports + most_operands_) workspace.buffers.resize(ports + most_operands_);
  const std::span buffers(workspace.buffers);
  for (std::size_t i = 0; i < inputs.size(); ++i)
    buffers[i] = {const_cast<std::byte*>(inputs[i].bytes().data())};
  for (std::size_t i = 0; i < outputs.size(); ++i)
    buffers[inputs.size() + i] = {outputs[i].mutable_bytes().data()};
  const backend::RunContext whole{workspace.arena.get(), buffers.first(inputs.size()),
                                  buffers.subspan(inputs.size(), outputs.size()), workspace.stop};

  for (std::size_t step = 0; step < parts_.size(); ++step) {
    const Part& part = parts_[step];
    const Binding& binding = bindings_[step];
    const std::span operands = buffers.subspan(ports, binding.operands.size());
    for (std::size_t i = 0; i < operands.size(); ++i) operands[i] = {binding.operands[i].resolve(whole)};
    PartListener listener(workspace.tracer, *this, part);
    part.executable->run({binding.workspace.resolve(whole), operands.first(part.inputs.size()),
                          operands.last(part.outputs.size()), workspace.stop,
                          workspace.tracer != nullptr ? &listener : nullptr});
  }
  for (const Copy& copy : copies_) {
    std::copy_n(copy.from.resolve(whole), outputs[copy.output].bytes().size(),
                whole.outputs[copy.output].data);
  }
}

}  // namespace ulna::runtime
