#include "placement.h"

#include "registry.h"
#include "subgraphs.h"
#include "support.h"
#include "workloads.h"

namespace armnn {
namespace {

/// Whether only a vendor can know what it computes.
bool is_opaque(const Layer& layer) {
  return layer.type == LayerType::StandIn || (layer.type == LayerType::PreCompiled && !layer.graph);
}

/// Infers the types that are missing and checks the rest, so that no backend is given a layer that is
/// invalid.
void settle_types(ulna::arm::Network& layers) {
  ulna::arm::Network trial = layers;
  for (std::size_t i = 0; i < trial.size(); ++i) {
    if (!is_opaque(trial[i])) continue;
    ulna::require(!lacks_a_type(trial[i]), "the outputs of layer {} cannot be inferred; set their TensorInfo",
                  trial[i].label(i));
    host_in(trial[i], "", {});
  }
  try {
    ulna::arm::lower(trial);
  } catch (const ulna::Error& error) {
    // A vendor may have a layer that Ulna refuses.
    if (error.kind() != ulna::ErrorKind::unsupported || std::ranges::any_of(trial, lacks_a_type)) throw;
  }
  for (std::size_t i = 0; i < layers.size(); ++i) layers[i].outputs = trial[i].outputs;
}

/// The layer that did an ElementwiseBinary's work before 23.05, and that older backends know instead.
std::optional<LayerType> older_type(const Layer& layer) {
  if (layer.type != LayerType::ElementwiseBinary) return {};
  switch (layer.as<ElementwiseBinaryDescriptor>().m_Operation) {
    case BinaryOperation::Add: return LayerType::Addition;
    case BinaryOperation::Div: return LayerType::Division;
    case BinaryOperation::Maximum: return LayerType::Maximum;
    case BinaryOperation::Minimum: return LayerType::Minimum;
    case BinaryOperation::Mul: return LayerType::Multiplication;
    case BinaryOperation::Sub: return LayerType::Subtraction;
    default: return {};
  }
}

/// One backend's turn.
class Placer {
 public:
  Placer(UlnaNetwork& network, BackendId id, const ModelOptions& options, std::vector<std::string>& warnings)
      : network_(network), id_(std::move(id)), options_(options), warnings_(warnings) {
    attempt("start", [&] {
      backend_ = BackendRegistryInstance().GetFactory(id_)();
      ulna::require(backend_ != nullptr, "its factory gave null");
      support_ = backend_->GetLayerSupport(options_);
      ulna::require(support_ != nullptr, "it has no ILayerSupport");
    });
  }

  const BackendId& id() const { return id_; }

  /// Takes the layer if it is free and the backend supports it.
  void offer(IConnectableLayer& layer) {
    Layer& entry = UlnaAccess::entry(layer);
    if (!layer.GetBackendId().IsUndefined() || entry.graph || ulna::arm::is_bound(entry.type) ||
        entry.type == LayerType::Constant)
      return;
    if (!supports(layer, entry.type)) {
      const std::optional<LayerType> older = older_type(entry);
      if (!older || !supports(layer, *older)) return;
      entry.type = *older;
      entry.descriptor = std::make_shared<NullDescriptor>();
    }
    UlnaAccess::placement(layer).backend = id_;
  }

  void optimize_subgraphs() {
    for (Layers& group : groups_on(network_, id_)) {
      add_constants(group);
      const SubgraphView subgraph = view_of(group);
      OptimizationViews views;
      const bool succeeded = attempt("optimize a subgraph", [&] {
        views = backend_->OptimizeSubgraphView(subgraph, options_);
        check(views, subgraph);
      });
      if (succeeded) {
        guarded(id_, "replace a subgraph", [&] { apply(views); });
      } else {
        give_up(subgraph);
      }
    }
    network_.prune();
  }

 private:
  /// A backend that throws only loses its layers.
  bool attempt(std::string_view task, const auto& work) {
    try {
      guarded(id_, task, work);
      return true;
    } catch (const ulna::Error& error) {
      ARMNN_LOG(warning) << warnings_.emplace_back(error.what());
      return false;
    }
  }

  bool supports(const IConnectableLayer& layer, LayerType type) {
    if (support_ == nullptr) return false;
    bool supported = false;
    std::string reason;
    const std::string label = UlnaAccess::label(layer);
    attempt(text("judge layer {}", label), [&] { supported = is_supported(*support_, layer, type, reason); });
    if (!supported)
      ARMNN_LOG(info) << text("backend {} does not take layer {}: {}", id_.Get(), label, reason);
    return supported;
  }

  /// Gives the group the constants that it reads, so that the backend can compile them in. It gets copies,
  /// since other layers may read them too.
  void add_constants(Layers& group) {
    std::map<const IConnectableLayer*, IConnectableLayer*> copies;
    for (IConnectableLayer* layer : group) {
      for (unsigned slot = 0; slot < layer->GetNumInputSlots(); ++slot) {
        const IConnectableLayer& producer = producer_of(layer->GetInputSlot(slot));
        if (producer.GetType() != LayerType::Constant || !supports(producer, LayerType::Constant)) continue;
        IConnectableLayer*& copy = copies[&producer];
        if (copy == nullptr) {
          group.push_front(copy = &network_.add_copy(producer));
          UlnaAccess::placement(*copy).backend = id_;
        }
        reconnect(layer->GetInputSlot(slot), copy->GetOutputSlot(0));
      }
    }
  }

  static void check(const OptimizationViews& views, const SubgraphView& offered) {
    std::set<const IConnectableLayer*> left(offered.begin(), offered.end());
    const auto take = [&](const SubgraphView& view) {
      for (const IConnectableLayer* layer : view)
        check_argument(left.erase(layer) > 0, "it changed a layer twice, or one that it was not offered");
    };
    for (const auto& [pattern, replacement] : views.GetSubstitutions()) {
      take(pattern);
      check_substitution(pattern, &replacement);
    }
    for (const SubgraphView& pattern : views.GetDeletedSubgraphs()) {
      take(pattern);
      check_substitution(pattern, nullptr);
    }
    std::ranges::for_each(views.GetFailedSubgraphs(), take);
  }

  void apply(const OptimizationViews& views) {
    for (const auto& [pattern, replacement] : views.GetSubstitutions()) {
      for (IConnectableLayer* layer : substitute(pattern, replacement)) {
        check_argument(!lacks_a_type(UlnaAccess::entry(*layer)),
                       "an output slot of layer {} has no TensorInfo", UlnaAccess::label(*layer));
        UlnaAccess::placement(*layer).backend = id_;
      }
    }
    std::ranges::for_each(views.GetDeletedSubgraphs(), bypass);
    for (const SubgraphView& failed : views.GetFailedSubgraphs()) {
      ARMNN_LOG(warning) << warnings_.emplace_back(
          text("backend {} failed to optimize {} of the layers that it took", id_.Get(),
               failed.GetIConnectableLayers().size()));
      give_up(failed);
    }
  }

  static void give_up(const SubgraphView& subgraph) {
    for (IConnectableLayer* layer : subgraph) UlnaAccess::placement(*layer).backend = {};
  }

  UlnaNetwork& network_;
  BackendId id_;
  const ModelOptions& options_;
  std::vector<std::string>& warnings_;
  IBackendInternalUniquePtr backend_;
  ILayerSupportSharedPtr support_;
};

}  // namespace

void place_layers(UlnaNetwork& network, const std::vector<BackendId>& preferences,
                  const ModelOptions& options, std::vector<std::string>& warnings) {
  settle_types(network.layers);
  network.prune();
  const auto for_each_layer = [&](const auto& visit) {
    for (std::size_t i = 0; i < network.layers.size(); ++i) visit(network.handle(i));
  };
  std::deque<Placer> placers;
  for (const BackendId& id : preferences) {
    Placer& placer = placers.emplace_back(network, id, options, warnings);
    for_each_layer([&](IConnectableLayer& layer) {
      const Optional<BackendId>& hint = UlnaAccess::placement(layer).hint;
      if (hint && hint.value() == id) placer.offer(layer);
    });
  }
  // Ulna needs no asking about what is left after the last vendor.
  while (!placers.empty() && !is_vendor(placers.back().id())) placers.pop_back();
  for (Placer& placer : placers) {
    for_each_layer([&](IConnectableLayer& layer) { placer.offer(layer); });
    if (is_vendor(placer.id())) placer.optimize_subgraphs();
  }
  for_each_layer([](IConnectableLayer& layer) {
    if (is_vendor(layer.GetBackendId())) return;
    UlnaAccess::placement(layer).backend = {};
    ulna::require_supported(!is_opaque(UlnaAccess::entry(layer)),
                            "none of the preferred backends takes the {} layer {}",
                            GetLayerTypeAsCString(layer.GetType()), UlnaAccess::label(layer));
  });
}

}  // namespace armnn
