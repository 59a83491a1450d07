// Asking what a backend can do.
#pragma once

#include "armnn/BackendOptions.hpp"
#include "armnn/Descriptors.hpp"
#include "armnn/LstmParams.hpp"
#include "armnn/backends/ILayerSupport.hpp"

namespace armnn {

/// Every Is...Supported call takes Arm NN's arguments, and sorts them by their types. One of Ulna's own
/// backends supports a layer if it compiles it with no fallback.
class LayerSupportHandle {
 public:
  explicit LayerSupportHandle(std::shared_ptr<ILayerSupport> support, BackendId backend = {})
      : support_(std::move(support)), backend_(std::move(backend)) {}
  bool IsBackendRegistered() const { return support_ != nullptr; }

#define ULNA_ARMNN_ASK(Call, Kind)                           \
  template <typename... Arguments>                           \
  bool Is##Call##Supported(Arguments&&... arguments) const { \
    Query query;                                             \
    (query.take(arguments), ...);                            \
    return answer(LayerType::Kind, query);                   \
  }
#define ULNA_ARMNN_ROW(Kind, ...) ULNA_ARMNN_ASK(Kind, Kind)
  ULNA_ARMNN_LAYERS(ULNA_ARMNN_ROW)
  ULNA_ARMNN_ASK(DepthwiseConvolution, DepthwiseConvolution2d)
  ULNA_ARMNN_ASK(DilatedDepthwiseConvolution, DepthwiseConvolution2d)
#undef ULNA_ARMNN_ROW
#undef ULNA_ARMNN_ASK

 private:
  struct Query {
    void take(const TensorInfo& info) { infos.push_back(info); }
    void take(const TensorInfo* info) { infos.push_back(*info); }
    void take(const Optional<TensorInfo>& info) {
      if (info) take(info.value());
    }
    template <typename Info>
    void take(const std::vector<Info>& list) {
      for (const Info& info : list)
        take(static_cast<std::conditional_t<std::is_pointer_v<Info>, Info, const TensorInfo&>>(info));
    }
    void take(const BaseDescriptor& given) { descriptor = &given; }
    void take(const LstmInputParamsInfo& tensors) { lstm = tensors.ulna_all(); }
    void take(const QuantizedLstmInputParamsInfo& tensors) { lstm = tensors.ulna_all(); }
    void take(std::string& text) { reason = &text; }
    void take(const Optional<std::string&>& text) { reason = text ? &text.value() : nullptr; }
    void take(EmptyOptional) {}

    std::vector<TensorInfo> infos;
    std::vector<const TensorInfo*> lstm;
    const BaseDescriptor* descriptor = nullptr;
    std::string* reason = nullptr;
  };

  bool answer(LayerType type, const Query& query) const;

  std::shared_ptr<ILayerSupport> support_;
  BackendId backend_;
};

LayerSupportHandle GetILayerSupportByBackendId(const BackendId& backend);

inline Optional<const BackendOptions::BackendOption> GetCapability(const std::string& name,
                                                                   const BackendCapabilities& capabilities) {
  for (std::size_t i = 0; i < capabilities.GetOptionCount(); ++i) {
    if (capabilities.GetOption(i).GetName() == name) return capabilities.GetOption(i);
  }
  return {};
}
Optional<const BackendOptions::BackendOption> GetCapability(const std::string& name,
                                                            const BackendId& backend);

/// `Backend` is an id, or a backend's capabilities.
template <typename Backend>
bool HasCapability(const std::string& name, const Backend& backend) {
  return GetCapability(name, backend).has_value();
}
template <typename Backend>
bool HasMatchingCapability(const BackendOptions::BackendOption& wanted, const Backend& backend) {
  const auto found = GetCapability(wanted.GetName(), backend);
  return found && found.value().GetValue() == wanted.GetValue();
}
template <typename Backend>
bool HasCapability(const BackendOptions::BackendOption& wanted, const Backend& backend) {
  return HasMatchingCapability(wanted, backend);
}

/// Ulna's own backends have none, since their programs live in its disk cache.
unsigned GetNumberOfCacheFiles(const BackendId& backend);

}  // namespace armnn
