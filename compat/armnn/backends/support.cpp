#include "support.h"

#include "armnn/BackendHelper.hpp"
#include "registry.h"

namespace armnn {
namespace {

namespace arm = ulna::arm;

bool is_lstm(LayerType type) {
  using enum LayerType;
  return type == Lstm || type == QLstm || type == QuantizedLstm || type == UnidirectionalSequenceLstm;
}

/// `lstm` is in the order in which a layer holds its tensors.
bool ask(const ILayerSupport& support, LayerType type, std::vector<TensorInfo> infos,
         const BaseDescriptor& descriptor, std::vector<const TensorInfo*> lstm,
         Optional<std::string&> reason) {
  // A bias that is off still has its place.
  if (arm::takes_weights(type) || type == LayerType::TransposeConvolution2d) infos.resize(4);
  lstm.resize(arm::lstm::positions);
  Optional<LstmInputParamsInfo> tensors;
  Optional<QuantizedLstmInputParamsInfo> quantized;
  if (type == LayerType::QuantizedLstm) {
    (quantized = QuantizedLstmInputParamsInfo()).value().ulna_assign(lstm);
  } else if (is_lstm(type)) {
    (tensors = LstmInputParamsInfo()).value().ulna_assign(lstm);
  }
  return support.IsLayerSupported(type, infos, descriptor, tensors, quantized, reason);
}

/// A layer, and the types of its inputs, from a query's arguments. Those are the inputs and then the outputs,
/// but for weights, which follow the output, and anchors, which precede it.
arm::Network queried_network(Layer layer, std::vector<TensorInfo> infos,
                             const std::vector<const TensorInfo*>& lstm) {
  const auto zeros = [](const TensorInfo& info) {
    return arm::constant_of(ulna::Tensor(arm::type_of(info))).data;
  };
  const auto hold = [&](const TensorInfo& info) {
    layer.held.emplace_back(arm::Constant{info, zeros(info)});
  };
  const std::size_t inputs = arm::takes_weights(layer.type) ? 1 : layer.inputs.size();
  const std::size_t slots = inputs + layer.outputs.size();
  ulna::require_argument(infos.size() >= slots, "the query needs {} tensors, not {}", slots, infos.size());
  if (layer.type == LayerType::DetectionPostProcess)
    std::rotate(infos.begin() + 2, infos.begin() + 3, infos.end());
  if (layer.type == LayerType::Constant) hold(infos[0]);
  std::copy_n(infos.begin() + inputs, layer.outputs.size(), layer.outputs.begin());
  if (infos.size() > slots && infos.back() == TensorInfo()) infos.pop_back();
  std::for_each(infos.begin() + slots, infos.end(), hold);
  for (const TensorInfo* info : lstm)
    info != nullptr ? hold(*info) : static_cast<void>(layer.held.emplace_back());
  infos.resize(inputs);
  return arm::network_around(std::move(layer), infos);
}

class OwnLayerSupport final : public ILayerSupport {
 public:
  explicit OwnLayerSupport(BackendId id) : id_(std::move(id)) {}

  bool IsLayerSupported(const LayerType& type, const std::vector<TensorInfo>& infos,
                        const BaseDescriptor& descriptor, const Optional<LstmInputParamsInfo>& lstm,
                        const Optional<QuantizedLstmInputParamsInfo>& quantized_lstm,
                        Optional<std::string&> reason) const override {
    if (arm::is_bound(type)) return true;
    try {
      ulna::Options options{.backends = {}, .strict = true};
      const std::string obstacle = add_own_backend(id_, options);
      ulna::require_supported(obstacle.empty(), "{}", obstacle);
      arm::Network network = queried_network(layer_of(type, descriptor), infos,
                                             lstm             ? lstm.value().ulna_all()
                                             : quantized_lstm ? quantized_lstm.value().ulna_all()
                                                              : std::vector<const TensorInfo*>());
      const ulna::Session session(arm::model_of(network), options);
      return true;
    } catch (const ulna::Error& error) {
      if (reason) reason.value() = error.what();
      return false;
    }
  }

 private:
  /// Callers give any descriptor for a layer that has none.
  static Layer layer_of(LayerType type, const BaseDescriptor& descriptor) {
    const auto made = arm::kind_of(type).descriptor.make({});
    const BaseDescriptor& wanted = *made;
    ulna::require_argument(wanted.IsNull() || typeid(descriptor) == typeid(wanted),
                           "the descriptor is of another layer");
    return {type, wanted.IsNull() ? wanted : descriptor, GetLayerTypeAsCString(type)};
  }

  BackendId id_;
};

}  // namespace

bool is_supported(const ILayerSupport& support, const IConnectableLayer& layer, LayerType type,
                  std::string& reason) {
  std::vector<TensorInfo> infos;
  std::vector<TensorInfo> weights;
  std::vector<const TensorInfo*> lstm;
  for (unsigned slot = 0; slot < layer.GetNumInputSlots(); ++slot)
    (slot > 0 && arm::takes_weights(type) ? weights : infos)
        .push_back(layer.GetInputSlot(slot).GetTensorInfo());
  for (const std::optional<arm::Constant>& held : UlnaAccess::entry(layer).held) {
    if (is_lstm(type)) {
      lstm.push_back(held ? &held->info : nullptr);
    } else if (held && type != LayerType::Constant) {
      (type == LayerType::DetectionPostProcess ? infos : weights).push_back(held->info);
    }
  }
  for (unsigned slot = 0; slot < layer.GetNumOutputSlots(); ++slot)
    infos.push_back(layer.GetOutputSlot(slot).GetTensorInfo());
  infos.insert(infos.end(), weights.begin(), weights.end());
  const NullDescriptor none;
  return ask(support, type, infos, type == layer.GetType() ? layer.GetParameters() : none, lstm, reason);
}

ILayerSupportSharedPtr own_layer_support(const BackendId& id) {
  return std::make_shared<OwnLayerSupport>(id);
}

bool LayerSupportHandle::answer(LayerType type, const Query& query) const {
  if (support_ == nullptr) {
    if (query.reason != nullptr) *query.reason = compat::find_backend(backend_.Get()).obstacle;
    return false;
  }
  const auto defaults = arm::kind_of(type).descriptor.make({});
  return ask(*support_, type, query.infos, query.descriptor != nullptr ? *query.descriptor : *defaults,
             query.lstm, query.reason != nullptr ? Optional<std::string&>(*query.reason) : EmptyOptional());
}

}  // namespace armnn
