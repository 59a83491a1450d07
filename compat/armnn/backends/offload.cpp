#include "offload.h"

#include "device.h"
#include "placement.h"
#include "raise.h"
#include "workloads.h"

namespace armnn {

Offload::Offload(const std::string& folder) {
  IRuntime::CreationOptions options;
  options.m_DynamicBackendsPath = folder;
  device_ = std::make_shared<const Device>(options);
}

std::vector<std::string> Offload::ids() const { return device_->dynamic_backends().ids(); }

Offload::SessionPtr Offload::open(const ulna::Graph& graph, const ulna::Options& options) const {
  Settings settings{options, false, {}, {}};
  const std::vector<BackendId> chosen =
      device_->choose({options.backends.begin(), options.backends.end()}, settings);
  if (std::ranges::none_of(chosen, is_vendor))
    return std::make_shared<const ulna::Session>(graph, settings.session);
  UlnaNetwork network;
  try {
    network.layers = ulna::arm::spelled_out(ulna::arm::as_one_layer(graph, graph.inputs()));
  } catch (const ulna::Error& error) {
    ARMNN_LOG(warning) << "no vendor's backend is offered these nodes: " << error.what();
    return std::make_shared<const ulna::Session>(graph, settings.session);
  }
  network.adopt_new_layers();
  place_layers(network, chosen, {}, settings.warnings);

  const auto id = static_cast<NetworkId>(new_guid());
  ulna::require(device_->notify(&IBackendContext::BeforeLoadNetwork, id), "a backend's context failed");
  const auto unload = [device = device_, id](const ulna::Session* session) {
    device->notify(&IBackendContext::BeforeUnloadNetwork, id);
    delete session;
    device->notify(&IBackendContext::AfterUnloadNetwork, id);
  };
  SessionPtr session(new ulna::Session(load_workloads(network, {}), settings.session), unload);
  device_->notify(&IBackendContext::AfterLoadNetwork, id);
  return session;
}

}  // namespace armnn
