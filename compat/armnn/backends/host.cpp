// What backends reach through UlnaHost.
#include "registry.h"
#include "subgraphs.h"
#include "support.h"

namespace armnn {
namespace {

class Host final : public UlnaHost {
 public:
  void log(LogSeverity level, const std::string& message) const override { write_log(level, message); }
  LayerGuid make_guid() const override { return new_guid(); }
  std::shared_ptr<INetwork> make_network() const override { return INetwork::Create(); }

  SubgraphView copy(const SubgraphView& view, INetwork& network) const override {
    SubgraphView copy = copy_into(UlnaAccess::list(network), view);
    for (unsigned i = 0; i < copy.GetNumInputSlots(); ++i) {
      IOutputSlot& source = network.AddInputLayer(static_cast<LayerBindingId>(i))->GetOutputSlot(0);
      source.SetTensorInfo(view.GetIInputSlot(i)->GetTensorInfo());
      source.Connect(*copy.GetIInputSlot(i));
    }
    for (unsigned i = 0; i < copy.GetNumOutputSlots(); ++i)
      copy.GetIOutputSlot(i)->Connect(
          network.AddOutputLayer(static_cast<LayerBindingId>(i))->GetInputSlot(0));
    return copy;
  }

  SubgraphView substitute(const SubgraphView& whole, const SubgraphView& pattern,
                          const SubgraphView& replacement) const override {
    Layers layers = whole.GetIConnectableLayers();
    for (IConnectableLayer* layer : pattern)
      check_argument(layers.remove(layer) > 0, "layer '{}' is not in the working copy", layer->GetName());
    const SubgraphView added = armnn::substitute(pattern, replacement);
    layers.insert(layers.end(), added.begin(), added.end());
    const auto updated = [](auto slots, const auto& old, const auto& fresh) {
      for (std::size_t i = 0; i < old.size(); ++i) std::ranges::replace(slots, old[i], fresh[i]);
      return slots;
    };
    return {layers, updated(whole.GetIInputSlots(), pattern.GetIInputSlots(), added.GetIInputSlots()),
            updated(whole.GetIOutputSlots(), pattern.GetIOutputSlots(), added.GetIOutputSlots())};
  }

  bool supports(const BackendId& backend, const IConnectableLayer& layer,
                std::string& reason) const override {
    const bool exists = BackendRegistryInstance().IsBackendRegistered(backend);
    const ILayerSupportSharedPtr support =
        exists ? BackendRegistryInstance().GetFactory(backend)()->GetLayerSupport() : nullptr;
    if (support == nullptr) reason = text("there is no backend {}", backend.Get());
    return support != nullptr && is_supported(*support, layer, layer.GetType(), reason);
  }
};

}  // namespace

const UlnaHost* own_host() noexcept {
  // It is never destroyed, because static objects may log as they go.
  alignas(Host) static std::array<std::byte, sizeof(Host)> storage;
  static const Host* const host = new (storage.data()) Host;
  return host;
}

}  // namespace armnn
