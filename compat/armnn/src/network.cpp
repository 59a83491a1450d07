// INetwork and the handles on its layers.
#include <iostream>

#include "armnn/backends/TensorHandle.hpp"
#include "internal.h"
#include "raise.h"
#include "ulna/unstable/printable.h"

namespace armnn {
namespace {

namespace arm = ulna::arm;

const TensorInfo& or_empty(const TensorInfo* info) {
  static const TensorInfo empty;
  return info != nullptr ? *info : empty;
}

std::optional<arm::Constant> copy_of(const ConstTensor* tensor) {
  if (tensor == nullptr) return {};
  const std::size_t size = std::size_t{tensor->GetNumElements()} * GetDataTypeSize(tensor->GetDataType());
  check_argument(size == 0 || tensor->GetMemoryArea() != nullptr, "a constant has no memory");
  const ulna::Tensor copy =
      ulna::Tensor::copy_of({ulna::DType::u8, {static_cast<std::int64_t>(size)}},
                            {static_cast<const std::byte*>(tensor->GetMemoryArea()), size});
  arm::Constant constant{tensor->GetInfo(), {copy.bytes(), copy.owner()}};
  constant.info.SetConstant();
  return constant;
}

}  // namespace

LayerGuid new_guid() {
  static std::atomic<LayerGuid> last = 0;
  return ++last;
}

UlnaNetwork::UlnaNetwork(const UlnaNetwork& other)
    : layers(other.layers),
      model_bytes(other.model_bytes),
      infers_types(other.infers_types),
      is_parsed_model(other.is_parsed_model) {
  adopt_new_layers();
  for (std::size_t i = 0; i < layers.size(); ++i) copy_identity(other.handle(i), handle(i));
}

void UlnaNetwork::copy_identity(const IConnectableLayer& from, IConnectableLayer& to) {
  to.guid_ = from.guid_;
  to.placement_ = from.placement_;
}

IConnectableLayer& UlnaNetwork::add_copy(const IConnectableLayer& layer) {
  for (arm::InputSlot& input : layers.emplace_back(UlnaAccess::entry(layer)).inputs) input.source.reset();
  adopt_new_layers();
  // Within one network, each layer has a GUID of its own.
  IConnectableLayer& copy = *handles_.back();
  copy.placement_ = layer.placement_;
  if (layer.network_ != this) copy.guid_ = layer.guid_;
  return copy;
}

void UlnaNetwork::prune() {
  std::vector<bool> is_needed(layers.size());
  std::vector<std::size_t> waiting;
  for (std::size_t i = 0; i < layers.size(); ++i) {
    if (arm::is_bound(layers[i].type)) waiting.push_back(i);
  }
  while (!waiting.empty()) {
    const std::size_t position = waiting.back();
    waiting.pop_back();
    if (is_needed[position]) continue;
    is_needed[position] = true;
    for (const arm::InputSlot& input : layers[position].inputs) {
      if (input.source) waiting.push_back(input.source->layer);
    }
  }

  const arm::Network old = std::exchange(layers, {});
  const auto old_handles = std::exchange(handles_, {});
  std::vector<std::size_t> positions(old.size());
  for (std::size_t i = 0; i < old.size(); ++i) {
    positions[i] = layers.size();
    if (is_needed[i]) layers.push_back(old[i]);
  }
  for (Layer& layer : layers) {
    for (arm::InputSlot& input : layer.inputs) {
      if (input.source) input.source->layer = positions[input.source->layer];
    }
  }
  adopt_new_layers();
  for (std::size_t i = 0; i < old.size(); ++i) {
    if (is_needed[i]) copy_identity(*old_handles[i], handle(positions[i]));
  }
}

void UlnaNetwork::adopt_new_layers() {
  const std::size_t first = handles_.size();
  for (std::size_t i = first; i < layers.size(); ++i) {
    IConnectableLayer* layer = handles_.emplace_back(new IConnectableLayer(this, i, new_guid())).get();
    for (unsigned slot = 0; slot < layers[i].inputs.size(); ++slot) layer->inputs_.push_back({layer, slot});
    for (unsigned slot = 0; slot < layers[i].outputs.size(); ++slot) layer->outputs_.push_back({layer, slot});
  }
  for (std::size_t i = first; i < layers.size(); ++i) {
    for (IInputSlot& input : handle(i).inputs_) {
      if (IOutputSlot* source = input.GetConnection()) source->consumers_.push_back(&input);
    }
  }
}

void UlnaNetwork::accept(IStrategy& strategy) const {
  std::vector<std::size_t> order;
  try {
    order = arm::producers_first(layers);
  } catch (const ulna::Error&) {
    // A network that is still being built is shown as it was added.
    while (order.size() < layers.size()) order.push_back(order.size());
  }
  // Programs bind by the order in which they meet inputs and outputs, so that is the order of the list.
  std::ranges::stable_sort(order, {}, [&](std::size_t position) {
    const LayerType type = layers[position].type;
    return std::pair(type == LayerType::Input    ? 0
                     : type == LayerType::Output ? 2
                                                 : 1,
                     arm::is_bound(type) ? position : 0);
  });
  for (const std::size_t position : order) handle(position).ExecuteStrategy(strategy);
  strategy.FinishStrategy();
}

std::string UlnaNetwork::describe() const {
  std::string lines;
  for (std::size_t i = 0; i < layers.size(); ++i) {
    lines += text("{}: {}", layers[i].label(i), GetLayerTypeAsCString(layers[i].type));
    for (const std::optional<TensorInfo>& info : layers[i].outputs) {
      if (info) lines += text(" {}{}", GetDataTypeName(info->GetDataType()), arm::shape_of(info->GetShape()));
    }
    lines += '\n';
  }
  return lines;
}

void UlnaNetwork::spell_out() {
  if (!is_parsed_model) return;
  layers = arm::spelled_out(layers);
  is_parsed_model = false;
  handles_.clear();
  adopt_new_layers();
}

void UlnaNetwork::try_to_spell_out() {
  try {
    spell_out();
  } catch (const ulna::Error& error) {
    ARMNN_LOG(warning) << "the model stays one PreCompiled layer: " << error.what();
    is_parsed_model = false;
  }
}

// ---- Slots

IOutputSlot* IInputSlot::GetConnection() {
  const auto& source = owner_->network_->layers[owner_->position_].inputs[index_].source;
  return source ? &owner_->network_->handle(source->layer).GetOutputSlot(source->slot) : nullptr;
}

void IInputSlot::SetTensorInfo(const TensorInfo& info) {
  owner_->network_->layers[owner_->position_].inputs[index_].seen_as = info;
}

const TensorInfo& IInputSlot::GetTensorInfo() const {
  return or_empty(owner_->network_->info_at(owner_->network_->layers[owner_->position_].inputs[index_]));
}

bool IInputSlot::IsTensorInfoSet() const { return &GetTensorInfo() != &or_empty(nullptr); }

bool IInputSlot::IsTensorInfoOverridden() const {
  return owner_->network_->layers[owner_->position_].inputs[index_].seen_as.has_value();
}

int IOutputSlot::Connect(IInputSlot& destination) {
  const IConnectableLayer& consumer = *destination.owner_;
  check_argument(consumer.network_ == owner_->network_, "the slots belong to different networks");
  check_argument(destination.GetConnection() == nullptr, "input slot {} of layer '{}' is already connected",
                 destination.index_, consumer.GetName());
  owner_->network_->layers[consumer.position_].inputs[destination.index_].source = {owner_->position_,
                                                                                    index_};
  consumers_.push_back(&destination);
  return static_cast<int>(consumers_.size() - 1);
}

void IOutputSlot::Disconnect(IInputSlot& destination) {
  if (std::erase(consumers_, &destination) > 0)
    owner_->network_->layers[destination.owner_->position_].inputs[destination.index_].source.reset();
}

IInputSlot* IOutputSlot::GetConnection(unsigned index) {
  check_argument(index < consumers_.size(), "the slot has no connection {}", index);
  return consumers_[index];
}

void IOutputSlot::SetTensorInfo(const TensorInfo& info) {
  owner_->network_->layers[owner_->position_].outputs[index_] = info;
}

const TensorInfo& IOutputSlot::GetTensorInfo() const {
  return or_empty(owner_->network_->info_at({arm::Source{owner_->position_, index_}, {}}));
}

bool IOutputSlot::IsTensorInfoSet() const { return &GetTensorInfo() != &or_empty(nullptr); }
LayerGuid IOutputSlot::GetOwningLayerGuid() const { return owner_->guid_; }

// ---- Layers

const char* IConnectableLayer::GetName() const { return network_->layers[position_].name.c_str(); }
LayerType IConnectableLayer::GetType() const { return network_->layers[position_].type; }
const BaseDescriptor& IConnectableLayer::GetParameters() const {
  return *network_->layers[position_].descriptor;
}

IInputSlot& IConnectableLayer::GetInputSlot(unsigned index) {
  check_argument(index < inputs_.size(), "layer '{}' has no input slot {}", GetName(), index);
  return inputs_[index];
}

IOutputSlot& IConnectableLayer::GetOutputSlot(unsigned index) {
  check_argument(index < outputs_.size(), "layer '{}' has no output slot {}", GetName(), index);
  return outputs_[index];
}

std::vector<TensorShape> IConnectableLayer::InferOutputShapes(
    const std::vector<TensorShape>& input_shapes) const {
  Layer layer = network_->layers[position_];
  std::vector<TensorInfo> infos;
  for (unsigned slot = 0; slot < layer.inputs.size(); ++slot) {
    // The weights and the bias of a convolution may be left out, where they are connected.
    check_argument(slot < input_shapes.size() || inputs_[slot].IsTensorInfoSet(),
                   "the layer has {} inputs, not {}", layer.inputs.size(), input_shapes.size());
    TensorInfo& info = infos.emplace_back(inputs_[slot].GetTensorInfo());
    if (slot < input_shapes.size()) info.SetShape(input_shapes[slot]);
    const bool takes_indices = layer.type == LayerType::Gather || layer.type == LayerType::GatherNd;
    if (takes_indices && slot == 1) info.SetDataType(DataType::Signed32);
  }
  layer.outputs.assign(layer.outputs.size(), std::nullopt);
  arm::Network alone = arm::network_around(layer, infos);
  translated<LayerValidationException>([&] { arm::lower(alone); });
  std::vector<TensorShape> shapes;
  for (const std::optional<TensorInfo>& info : alone.front().outputs) shapes.push_back(info->GetShape());
  return shapes;
}

void IConnectableLayer::ExecuteStrategy(IStrategy& strategy) const {
  const Layer& layer = network_->layers[position_];
  std::vector<ConstTensor> constants;
  for (const std::optional<arm::Constant>& held : layer.held) {
    if (held) constants.emplace_back(held->info, held->data.bytes.data());
  }
  strategy.ExecuteStrategy(this, *layer.descriptor, constants, layer.name.c_str(), layer.binding);
}

IConnectableLayer::ConstantTensors IConnectableLayer::GetConstantTensorsByRef() {
  const auto& held = network_->layers[position_].held;
  for (std::size_t i = constants_.size(); i < held.size(); ++i) {
    constants_.push_back(
        held[i] ? std::make_shared<ConstPassthroughTensorHandle>(held[i]->info, held[i]->data.bytes.data())
                : nullptr);
  }
  return {constants_.begin(), constants_.end()};
}

// ---- The network

INetwork::INetwork() : network_(std::make_unique<UlnaNetwork>()) {}
INetwork::~INetwork() = default;
void INetwork::Destroy(INetwork* network) { delete network; }

INetwork* INetwork::CreateRaw(const NetworkOptions& options) {
  Settings settings;
  apply_options(options, OptionPlace::model, settings);
  auto* network = new INetwork;
  network->network_->infers_types = settings.infers_types;
  return network;
}

Status INetwork::PrintGraph() {
  std::cout << ulna::unstable::printable_lines(network_->describe());
  return Status::Success;
}

void INetwork::ExecuteStrategy(IStrategy& strategy) const {
  network_->try_to_spell_out();
  network_->accept(strategy);
}

IConnectableLayer* INetwork::AddPrecompiledLayer(const PreCompiledDescriptor& descriptor,
                                                 CompiledBlobPtr blob, const Optional<BackendId>& backend,
                                                 Name name) {
  IConnectableLayer* layer = add(LayerType::PreCompiled, descriptor, name);
  layer->BackendSelectionHint(backend);
  if (blob != nullptr && !blob.get_deleter()) blob.get_deleter() = [](const void*) {};
  UlnaAccess::placement(*layer).blob = std::move(blob);
  return layer;
}

IConnectableLayer* INetwork::add(LayerType type, const BaseDescriptor& descriptor, Name name,
                                 const std::vector<const ConstTensor*>& held, LayerBindingId binding) {
  network_->try_to_spell_out();
  arm::Network& layers = network_->layers;
  const std::size_t position = layers.size();
  translated<InvalidArgumentException>([&] {
    Layer layer(type, descriptor, name != nullptr ? name : "");
    layer.binding = binding;
    for (const ConstTensor* tensor : held) layer.held.push_back(copy_of(tensor));
    arm::append(layers, std::move(layer), true);
  });
  network_->adopt_new_layers();
  return &network_->handle(position);
}

}  // namespace armnn
