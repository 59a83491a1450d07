#include "workloads.h"

#include "backendsCommon/WorkloadUtils.hpp"
#include "queues.h"
#include "registry.h"
#include "subgraphs.h"

namespace armnn {
namespace {

using Buffers = ulna::plugin::Hosted::Buffers;

/// A vendor's factories and memory, for one network.
class Factories {
 public:
  Factories(const BackendId& id, const ModelOptions& options)
      : backend_(BackendRegistryInstance().GetFactory(id)()) {
    ulna::require(backend_ != nullptr, "its factory gave null");
    if (const auto allocator = BackendRegistryInstance().GetAllocators()[id])
      backend_->UseCustomMemoryAllocator(allocator, EmptyOptional());
    if (backend_->SupportsTensorAllocatorAPI()) {
      workloads_ = backend_->CreateWorkloadFactory(registry_, options, 0, 0);
      if (workloads_ == nullptr) backend_->RegisterTensorHandleFactories(registry_, 0, 0);
    }
    if (workloads_ == nullptr) {
      const std::shared_ptr<IMemoryManager> manager = backend_->CreateMemoryManager();
      registry_.RegisterMemoryManager(manager);
      workloads_ = backend_->CreateWorkloadFactory(manager, options);
    }
    ulna::require(workloads_ != nullptr, "it has no workload factory");
    for (const ITensorHandleFactory::FactoryId& preferred : backend_->GetHandleFactoryPreferences()) {
      const ITensorHandleFactory* factory = registry_.GetFactory(preferred);
      if (tensors_ == nullptr && factory != nullptr && factory->SupportsMapUnmap()) tensors_ = factory;
    }
  }

  IWorkloadFactory& workloads() const { return *workloads_; }
  TensorHandleFactoryRegistry& registry() { return registry_; }

  std::shared_ptr<ITensorHandle> make_tensor(const TensorInfo& info, bool is_managed) const {
    std::shared_ptr<ITensorHandle> tensor = tensors_ != nullptr
                                                ? tensors_->CreateTensorHandle(info, is_managed)
                                                : workloads_->CreateTensorHandle(info, is_managed);
    ulna::require(tensor != nullptr, "it made no tensor handle");
    return tensor;
  }

 private:
  IBackendInternalUniquePtr backend_;
  TensorHandleFactoryRegistry registry_;
  std::unique_ptr<IWorkloadFactory> workloads_;
  const ITensorHandleFactory* tensors_ = nullptr;
};

/// The workloads of one group of layers. Tensors are copied in before them, and out afterwards.
class Workloads {
 public:
  Workloads(const Factories& factories, const Layers& layers) {
    for (IConnectableLayer* layer : layers) {
      QueueDescriptor slots;
      for (unsigned slot = 0; slot < layer->GetNumInputSlots(); ++slot)
        slots.m_Inputs.push_back(operand(factories, layer->GetInputSlot(slot)));
      for (unsigned slot = 0; slot < layer->GetNumOutputSlots(); ++slot) {
        IOutputSlot& output = layer->GetOutputSlot(slot);
        slots.m_Outputs.push_back(results_[&output] =
                                      keep(factories.make_tensor(output.GetTensorInfo(), true)));
        lifetimes_[slots.m_Outputs.back()] = {steps_.size(), steps_.size()};
      }
      Step& step = steps_.emplace_back(Step{"run layer " + UlnaAccess::label(*layer), nullptr});
      step.workload = make_workload(factories.workloads(), *layer, slots);
      ulna::require(step.workload != nullptr, "it took the {} layer {}, but made no workload for it",
                    GetLayerTypeAsCString(layer->GetType()), UlnaAccess::label(*layer));
    }
    const SubgraphView view = view_of(layers);
    for (IOutputSlot* output : view.GetIOutputSlots()) {
      outputs.push_back({output, output->GetTensorInfo(), results_.at(output)});
      lifetimes_[outputs.back().tensor].last = steps_.size() - 1;
    }
    declare_lifetimes();
  }

  /// Is called once the tensors have their memory.
  void configure() const {
    for (const auto& [port, workload] : constants_) {
      if (workload != nullptr) {
        workload->PostAllocationConfigure();
        workload->Execute();
      } else {
        copy_in(UlnaAccess::entry(port.source->GetOwningIConnectableLayer()).held[0]->data.bytes.data(),
                port);
      }
    }
    for (const Step& step : steps_) step.workload->PostAllocationConfigure();
  }

  void run(const BackendId& id, Buffers sources, Buffers targets) const {
    guarded(id, "take its inputs", [&] {
      for (std::size_t i = 0; i < inputs.size(); ++i) copy_in(sources[i].data, inputs[i]);
    });
    for (const Step& step : steps_) guarded(id, step.task, [&] { step.workload->Execute(); });
    guarded(id, "give its outputs", [&] {
      for (std::size_t i = 0; i < outputs.size(); ++i) {
        PassthroughTensorHandle target(outputs[i].info, targets[i].data);
        CopyTensorContentsGeneric(outputs[i].tensor, &target, std::memcpy);
      }
    });
  }

  /// A tensor that crosses the group's edge.
  struct Port {
    IOutputSlot* source;
    TensorInfo info;
    ITensorHandle* tensor;
  };
  std::vector<Port> inputs;
  std::vector<Port> outputs;

 private:
  struct Step {
    /// For messages.
    std::string task;
    std::unique_ptr<IWorkload> workload;
  };
  struct Lifetime {
    std::size_t first = 0;
    std::size_t last = 0;
  };

  static void copy_in(const void* memory, const Port& port) {
    const ConstPassthroughTensorHandle source(port.info, memory);
    CopyTensorContentsGeneric(&source, port.tensor, std::memcpy);
  }

  ITensorHandle* keep(std::shared_ptr<ITensorHandle> tensor) {
    return tensors_.emplace_back(std::move(tensor)).get();
  }

  ITensorHandle* operand(const Factories& factories, IInputSlot& input) {
    IOutputSlot* source = input.GetConnection();
    const TensorInfo& info = input.GetTensorInfo();
    if (producer_of(input).GetType() == LayerType::Constant)
      return constant(factories, {source, info, nullptr});
    if (const auto result = results_.find(source); result != results_.end()) {
      lifetimes_[result->second].last = steps_.size();
      auto seen = input.IsTensorInfoOverridden() ? result->second->DecorateTensorHandle(info) : nullptr;
      return seen != nullptr ? keep(std::move(seen)) : result->second;
    }
    auto port = std::ranges::find_if(
        inputs, [&](const Port& other) { return other.source == source && other.info == info; });
    if (port == inputs.end())
      port = inputs.insert(port, {source, info, keep(factories.make_tensor(info, true))});
    lifetimes_[port->tensor].last = steps_.size();
    return port->tensor;
  }

  /// A backend that did not take the Constant layer is given a copy of its bytes.
  ITensorHandle* constant(const Factories& factories, Port port) {
    IConnectableLayer& layer = port.source->GetOwningIConnectableLayer();
    QueueDescriptor slots;
    slots.m_Outputs = {port.tensor = keep(factories.make_tensor(port.info, false))};
    const bool is_taken = layer.GetBackendId() == factories.workloads().GetBackendId();
    constants_.emplace_back(port, is_taken ? make_workload(factories.workloads(), layer, slots) : nullptr);
    return port.tensor;
  }

  /// The order of these calls tells a memory manager which tensors may share memory.
  void declare_lifetimes() const {
    for (const auto& [port, workload] : constants_) port.tensor->Allocate();
    std::vector<std::tuple<std::size_t, bool, std::size_t>> events;
    for (std::size_t i = 0; i < tensors_.size(); ++i) {
      const auto life = lifetimes_.find(tensors_[i].get());
      if (life == lifetimes_.end()) continue;
      events.emplace_back(life->second.first, false, i);
      events.emplace_back(life->second.last, true, i);
    }
    std::ranges::sort(events);
    for (const auto& [step, ends, i] : events) ends ? tensors_[i]->Allocate() : tensors_[i]->Manage();
  }

  // Workloads are destroyed before their tensors.
  std::vector<std::shared_ptr<ITensorHandle>> tensors_;
  std::map<const IOutputSlot*, ITensorHandle*> results_;
  std::map<const ITensorHandle*, Lifetime> lifetimes_;
  std::vector<std::pair<Port, std::unique_ptr<IWorkload>>> constants_;
  std::vector<Step> steps_;
};

/// All that one vendor's backend has of one network.
class LoadedBackend {
 public:
  LoadedBackend(std::shared_ptr<const UlnaNetwork> network, BackendId id, const std::vector<Layers>& groups,
                const ModelOptions& options)
      : network_(std::move(network)), id_(std::move(id)), factories_(id_, options) {
    for (const Layers& group : groups) groups_.emplace_back(factories_, group);
    factories_.workloads().AfterWorkloadsCreated();
  }
  LoadedBackend(const LoadedBackend&) = delete;
  LoadedBackend& operator=(const LoadedBackend&) = delete;

  ~LoadedBackend() {  // NOLINT(bugprone-exception-escape): only logging can throw.
    try {
      if (has_memory_) guarded(id_, "release its memory", [&] { factories_.registry().ReleaseMemory(); });
    } catch (const ulna::Error& error) {
      ARMNN_LOG(error) << error.what();
    }
  }

  void start() {
    factories_.registry().AquireMemory();
    has_memory_ = true;
    for (const Workloads& group : groups_) group.configure();
  }

  const std::deque<Workloads>& groups() const { return groups_; }

  void run(const Workloads& group, Buffers sources, Buffers targets) {
    // The groups share their memory, and keep nothing in it between runs.
    const std::scoped_lock lock(mutex_);
    group.run(id_, sources, targets);
  }

 private:
  /// It owns the constants and the blobs at which workloads point.
  std::shared_ptr<const UlnaNetwork> network_;
  BackendId id_;
  Factories factories_;
  std::deque<Workloads> groups_;
  bool has_memory_ = false;
  std::mutex mutex_;
};

/// Adds a layer that runs the group, and has the group's consumers read that. `network` is a copy of the
/// group's.
void stand_in_for(const Workloads& group, const std::shared_ptr<LoadedBackend>& backend, const BackendId& id,
                  const Layers& layers, UlnaNetwork& network) {
  std::vector<std::string> labels;
  for (const IConnectableLayer* layer : layers) labels.push_back(UlnaAccess::label(*layer));
  Layer layer(LayerType::PreCompiled, PreCompiledDescriptor(group.inputs.size(), group.outputs.size()),
              ulna::join(labels));
  for (std::size_t i = 0; i < group.inputs.size(); ++i)
    layer.inputs[i].source = UlnaAccess::source(*group.inputs[i].source);
  for (std::size_t i = 0; i < group.outputs.size(); ++i) layer.outputs[i] = group.outputs[i].info;
  host_in(layer, id.Get(),
          [backend, &group](Buffers sources, Buffers targets) { backend->run(group, sources, targets); });
  network.layers.push_back(std::move(layer));
  network.adopt_new_layers();
}

}  // namespace

void host_in(Layer& layer, const std::string& title, decltype(ulna::plugin::Hosted::kernel) kernel) {
  auto graph = std::make_shared<ulna::ir::Graph>();
  ulna::ir::Refs inputs;
  while (inputs.size() < layer.inputs.size())
    inputs.push_back(
        graph->input(text("input_{}", inputs.size()), {ulna::DType::f32, ulna::Shape::unranked()}));
  ulna::plugin::Hosted node{title, {}, std::move(kernel)};
  for (const std::optional<TensorInfo>& info : layer.outputs)
    node.results.push_back(ulna::arm::type_of(*info));
  graph->begin_source_node(layer.name, title);
  for (const ulna::ir::Ref output : graph->add_all(node, inputs))
    graph->output(text("output_{}", graph->outputs().size()), output);
  layer.graph = std::move(graph);
}

ulna::Graph load_workloads(UlnaNetwork network, const ModelOptions& options) {
  const auto placed = std::make_shared<const UlnaNetwork>(network);
  std::set<BackendId> ids;
  for (std::size_t i = 0; i < placed->layers.size(); ++i) ids.insert(placed->handle(i).GetBackendId());
  ids.erase(BackendId());

  std::vector<std::pair<ulna::arm::Source, ulna::arm::Source>> moves;
  for (const BackendId& id : ids) {
    const std::vector<Layers> groups = groups_on(*placed, id);
    if (groups.empty()) continue;
    const auto backend = guarded(id, "load the network", [&] {
      auto loaded = std::make_shared<LoadedBackend>(placed, id, groups, options);
      loaded->start();
      return loaded;
    });
    for (std::size_t i = 0; i < groups.size(); ++i) {
      const Workloads& group = backend->groups()[i];
      stand_in_for(group, backend, id, groups[i], network);
      for (std::size_t slot = 0; slot < group.outputs.size(); ++slot)
        moves.emplace_back(UlnaAccess::source(*group.outputs[slot].source),
                           ulna::arm::Source{network.layers.size() - 1, slot});
    }
  }
  // Only now, since one group may feed another.
  for (const auto& [from, to] : moves) {
    IOutputSlot& old = network.handle(from.layer).GetOutputSlot(from.slot);
    while (old.GetNumConnections() > 0)
      reconnect(*old.GetConnection(0), network.handle(to.layer).GetOutputSlot(to.slot));
  }
  network.prune();
  return ulna::arm::model_of(network.layers);
}

}  // namespace armnn
