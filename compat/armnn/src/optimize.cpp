// Optimize, and what it gives. Ulna's own passes run when a network is loaded.
#include <iostream>

#include "device.h"
#include "placement.h"
#include "tools/common/dot.h"
#include "ulna/unstable/printable.h"

namespace armnn {
namespace {

namespace arm = ulna::arm;

/// A hint chooses only between Ulna and a vendor, and only among the preferences.
void warn_of_hints(const UlnaNetwork& network, const std::vector<BackendId>& preferences,
                   std::vector<std::string>& warnings) {
  for (std::size_t i = 0; i < network.layers.size(); ++i) {
    const Optional<BackendId>& hint = UlnaAccess::placement(network.handle(i)).hint;
    if (!hint ||
        (std::ranges::any_of(preferences, is_vendor) && std::ranges::count(preferences, hint.value()) > 0))
      continue;
    warnings.push_back(
        warn_of_no_effect(text("the backend {} for layer {}", hint.value().Get(), network.layers[i].label(i)),
                          "each layer goes to the first of the preferred backends that runs it"));
  }
}

void check_layers(const arm::Network& layers, bool infers_types) {
  translated<InvalidArgumentException>([&] { arm::require_distinct_bindings(layers); });
  for (std::size_t i = 0; i < layers.size(); ++i) {
    const Layer& layer = layers[i];
    if (infers_types || layer.type == LayerType::Constant || !lacks_a_type(layer)) continue;
    throw LayerValidationException(text(
        "an output slot of layer {} has no TensorInfo; set it, or use InferAndValidate", layer.label(i)));
  }
}

std::size_t count_of(const UlnaNetwork& network, LayerType type) {
  return std::ranges::count(network.layers, type, &Layer::type);
}

}  // namespace

IOptimizedNetworkPtr Optimize(const INetwork& network, const std::vector<BackendId>& preferences,
                              const IDeviceSpec& device, const OptimizerOptionsOpaque& options,
                              Optional<std::vector<std::string>&> messages) {
  const HighResolutionClock start = now();
  std::unique_ptr<UlnaAccess::Optimized> state(
      new UlnaAccess::Optimized{UlnaAccess::list(network), {}, preferences, {}});
  Settings& settings = state->settings;
  const auto report = [&] {
    if (messages)
      messages.value().insert(messages.value().end(), settings.warnings.begin(), settings.warnings.end());
  };
  try {
    check_argument(!options.GetReduceFp32ToBf16(), "ReduceFp32ToBf16 is refused, as it is by Arm NN");
    const auto* own_device = dynamic_cast<const Device*>(&device);
    check_argument(own_device != nullptr, "the device must be a runtime's GetDeviceSpec()");
    const std::vector<BackendId> chosen = own_device->choose(preferences, settings);
    const bool has_vendors = std::ranges::any_of(chosen, is_vendor);
    if (options.GetReduceFp32ToFp16()) settings.session.precision = ulna::Precision::fp16;
    apply_options(options.GetModelOptions(), OptionPlace::model, settings);
    state->debugs_to_files = options.GetDebugToFileEnabled();
    state->debugs = options.GetDebugEnabled() || state->debugs_to_files;
    if (state->debugs || has_vendors) state->network.try_to_spell_out();
    check_layers(state->network.layers,
                 settings.infers_types || state->network.infers_types ||
                     options.GetShapeInferenceMethod() == ShapeInferenceMethod::InferAndValidate);
    warn_of_hints(state->network, chosen, settings.warnings);
    translated<LayerValidationException, InvalidArgumentException>([&] {
      if (has_vendors) return place_layers(state->network, chosen, settings.named, settings.warnings);
      state->graph = arm::model_of(state->network.layers);
    });
  } catch (const Exception& error) {
    settings.warnings.emplace_back(error.what());
    report();
    throw;
  }
  report();
  IOptimizedNetworkPtr optimized = UlnaAccess::wrap(std::move(state));
  optimized->GetProfiler()->EnableProfiling(options.GetProfilingEnabled());
  UlnaAccess::record(*optimized->GetProfiler(), UlnaAccess::Phase::optimize, start, now());
  return optimized;
}

IOptimizedNetwork::IOptimizedNetwork(std::unique_ptr<State> state) : state_(std::move(state)) {
  state_->guid = new_guid();
}

IOptimizedNetwork::IOptimizedNetwork(const IOptimizedNetwork& other, const ModelOptions& options)
    : IOptimizedNetwork(std::make_unique<State>(*other.state_)) {
  apply_options(options, OptionPlace::model, state_->settings);
  profiler_->EnableProfiling(other.profiler_->IsProfilingEnabled());
}

IOptimizedNetwork::~IOptimizedNetwork() = default;
void IOptimizedNetwork::Destroy(IOptimizedNetwork* network) { delete network; }
LayerGuid IOptimizedNetwork::GetGuid() const { return state_->guid; }
std::size_t IOptimizedNetwork::GetNumInputs() const { return count_of(state_->network, LayerType::Input); }
std::size_t IOptimizedNetwork::GetNumOutputs() const { return count_of(state_->network, LayerType::Output); }
void IOptimizedNetwork::ExecuteStrategy(IStrategy& strategy) const { state_->network.accept(strategy); }

Status IOptimizedNetwork::PrintGraph() {
  std::cout << ulna::unstable::printable_lines(state_->network.describe());
  return Status::Success;
}

Status IOptimizedNetwork::SerializeToDot(std::ostream& stream) const {
  UlnaNetwork network = state_->network;
  network.try_to_spell_out();
  stream << "digraph Optimized {\n  node [shape=box];\n";
  for (std::size_t i = 0; i < network.layers.size(); ++i) {
    const Layer& layer = network.layers[i];
    std::vector<std::string> label{GetLayerTypeAsCString(layer.type), layer.name};
    for (const arm::Setting& setting : arm::kind_of(layer.type).descriptor.settings(*layer.descriptor))
      label.push_back(text("{}: {}", setting.name, setting.text));
    if (const BackendId& backend = network.handle(i).GetBackendId(); !backend.IsUndefined())
      label.push_back(text("BackendID: {}", backend.Get()));
    stream << text("  {} [label={}];\n", i, ulna::tools::dot_label(label));
    for (const arm::InputSlot& input : layer.inputs) {
      stream << text("  {} -> {} [label=\"{}\"];\n", input.source->layer, i,
                     arm::shape_of(network.info_at(input)->GetShape()));
    }
  }
  return stream << "}\n" ? Status::Success : Status::Failure;
}

}  // namespace armnn
