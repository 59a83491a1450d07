#pragma once

#include "core/device_memory.h"
#include "graph/graph.h"
#include "ulna/graph.h"

namespace ulna {

class Session;

/// The way between the public handles and what they hold.
struct Internals {
  static const ir::Graph& graph(const Graph& graph) { return *graph.graph_; }
  static Graph wrap(ir::Graph graph) {
    Graph wrapped;
    *wrapped.graph_ = std::move(graph);
    return wrapped;
  }

  static ir::Ref ref(const Value& value) { return value.graph_ ? value.graph_->ref(value.id_) : ir::Ref(); }
  /// `ref` as a value of the graph to which `sibling` belongs.
  static Value wrap(const Value& sibling, ir::Ref ref) { return wrap(sibling.graph_, ref); }
  static Value wrap(std::shared_ptr<ir::Graph> graph, ir::Ref ref) {
    Value value;
    value.graph_ = std::move(graph);
    value.id_ = ref.id();
    return value;
  }

  /// Null for a tensor on the host.
  static const DeviceMemory* device_memory(const Tensor& tensor) {
    return tensor.on_device_ ? static_cast<const DeviceMemory*>(tensor.owner_.get()) : nullptr;
  }
  static Tensor wrap(TensorType type, std::shared_ptr<const DeviceMemory> memory) {
    Tensor tensor;
    tensor.type_ = std::move(type);
    tensor.owner_ = std::move(memory);
    tensor.exists_ = tensor.on_device_ = true;
    return tensor;
  }

  static auto& impl(const std::same_as<Session> auto& session) { return *session.impl_; }
};

/// The inputs and outputs that a user sees, which are all but the state.
std::vector<Port> visible_inputs(const ir::Graph& graph);
std::vector<Port> visible_outputs(const ir::Graph& graph);

}  // namespace ulna
