#include "formats/armnn/network.h"

#include <queue>
#include <set>

namespace ulna::arm {
namespace {

/// The input and output slots that a descriptor adds to its kind's.
std::pair<std::size_t, std::size_t> further_slots(const Layer& layer) {
  switch (layer.type) {
    using enum LayerType;
    case Concat: return {layer.as<OriginsDescriptor>().GetNumViews(), 0};
    case Convolution2d: return {layer.as<Convolution2dDescriptor>().m_BiasEnabled, 0};
    case Convolution3d: return {layer.as<Convolution3dDescriptor>().m_BiasEnabled, 0};
    case DepthwiseConvolution2d: return {layer.as<DepthwiseConvolution2dDescriptor>().m_BiasEnabled, 0};
    case FullyConnected: return {layer.as<FullyConnectedDescriptor>().m_BiasEnabled, 0};
    case Splitter: return {0, layer.as<ViewsDescriptor>().GetNumViews()};
    case Stack: return {layer.as<StackDescriptor>().m_NumInputs, 0};
    case Fused:
    case PreCompiled:
    case StandIn: {
      const std::vector<Setting> counts = kind_of(layer.type).descriptor.settings(*layer.descriptor);
      return {counts[0].values[0], counts[1].values[0]};
    }
    default: return {};
  }
}

}  // namespace

Layer::Layer(LayerType type, const BaseDescriptor& descriptor, std::string name)
    : type(type), name(std::move(name)), descriptor(kind_of(type).descriptor.copy(descriptor)) {
  constexpr std::size_t most_slots = 1 << 12;
  const auto [more_inputs, more_outputs] = further_slots(*this);
  if (std::max(more_inputs, more_outputs) > most_slots)
    fail(ErrorKind::limit, "a layer has {} slots at most, not {}", most_slots,
         std::max(more_inputs, more_outputs));
  inputs.resize(kind_of(type).inputs + more_inputs);
  outputs.resize(kind_of(type).outputs + more_outputs);
}

std::string Layer::label(std::size_t position) const {
  return name.empty() ? text("{}_{}", GetLayerTypeAsCString(type), position) : name;
}

const TensorInfo* info_at(const Network& network, const InputSlot& input) {
  const std::optional<TensorInfo>& info = input.seen_as || !input.source
                                              ? input.seen_as
                                              : network[input.source->layer].outputs[input.source->slot];
  return info ? &*info : nullptr;
}

std::vector<std::size_t> producers_first(const Network& network) {
  std::vector<std::vector<std::size_t>> consumers(network.size());
  std::vector<std::size_t> waiting;
  // The earliest first, so that a list that is in order stays as it is.
  std::priority_queue<std::size_t, std::vector<std::size_t>, std::greater<>> ready;
  for (std::size_t i = 0; i < network.size(); ++i) {
    for (const InputSlot& input : network[i].inputs) {
      require(input.source && input.source->slot < network[input.source->layer].outputs.size(),
              "input slot {} of layer {} is not connected", &input - network[i].inputs.data(),
              network[i].label(i));
      consumers[input.source->layer].push_back(i);
    }
    if (waiting.emplace_back(network[i].inputs.size()) == 0) ready.push(i);
  }
  std::vector<std::size_t> order;
  while (!ready.empty()) {
    order.push_back(ready.top());
    ready.pop();
    for (const std::size_t consumer : consumers[order.back()]) {
      if (--waiting[consumer] == 0) ready.push(consumer);
    }
  }
  for (std::size_t i = 0; i < network.size(); ++i)
    require(waiting[i] == 0, "layer {} depends on a cycle", network[i].label(i));
  return order;
}

void require_distinct_bindings(const Network& network) {
  std::set<std::pair<LayerType, LayerBindingId>> bindings;
  for (const Layer& layer : network) {
    require_argument(!is_bound(layer.type) || bindings.emplace(layer.type, layer.binding).second,
                     "two {} layers have the binding {}", GetLayerTypeAsCString(layer.type), layer.binding);
  }
}

Source add_constant(Network& network, Constant constant, std::string name) {
  Layer& layer = network.emplace_back(LayerType::Constant, NullDescriptor(), std::move(name));
  constant.info.SetConstant();
  layer.outputs[0] = constant.info;
  layer.held.emplace_back(std::move(constant));
  return {network.size() - 1, 0};
}

bool takes_weights(LayerType type) {
  using enum LayerType;
  return type == Convolution2d || type == Convolution3d || type == DepthwiseConvolution2d ||
         type == FullyConnected;
}

void release_weights(Network& network, std::size_t position, bool old_layout) {
  Layer& layer = network[position];
  if (!takes_weights(layer.type) || layer.held.empty()) return;
  std::vector<std::optional<Constant>> held = std::exchange(layer.held, {});
  held.resize(layer.inputs.size() - 1);
  require(held.front() && held.back(), "layer {} lacks its weights, or the bias that it enables",
          layer.label(position));
  if (old_layout && layer.type == LayerType::DepthwiseConvolution2d) held[0] = modernise_depthwise(*held[0]);
  for (std::size_t i = 0; i < held.size(); ++i)
    layer.inputs[i + 1].source = add_constant(network, std::move(*held[i]));
}

void append(Network& network, Layer layer, bool old_layout) {
  network.push_back(std::move(layer));
  try {
    release_weights(network, network.size() - 1, old_layout);
  } catch (const Error&) {
    network.pop_back();
    throw;
  }
}

Network network_around(Layer layer, const std::vector<TensorInfo>& inputs) {
  Network network;
  layer.inputs.assign(layer.inputs.size(), {});
  append(network, std::move(layer), false);
  for (std::size_t slot = 0; slot < inputs.size(); ++slot) {
    network[0].inputs[slot].source = {network.size(), 0};
    Layer& input = network.emplace_back(LayerType::Input, NullDescriptor(), "");
    input.outputs[0] = inputs[slot];
    input.binding = static_cast<LayerBindingId>(slot);
  }
  for (std::size_t slot = 0; slot < network[0].outputs.size(); ++slot) {
    Layer& output = network.emplace_back(LayerType::Output, NullDescriptor(), "");
    output.inputs[0].source = {0, slot};
    output.binding = static_cast<LayerBindingId>(slot);
  }
  return network;
}

}  // namespace ulna::arm
