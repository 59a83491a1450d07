// Which layers a backend takes.
#pragma once

#include <cctype>
#include <functional>
#include <memory>
#include <tuple>
#include <vector>

#include "armnn/Descriptors.hpp"
#include "armnn/LstmParams.hpp"
#include "armnn/Optional.hpp"

namespace armnn {
namespace queries {

using Info = const TensorInfo&;
using Infos = std::vector<const TensorInfo*>;
using InfoReferences = std::vector<std::reference_wrapper<TensorInfo>>;

/// `Count` tensors, and then `Rest` without a NullDescriptor.
template <int Count, typename... Rest>
struct Tensors : Tensors<Count - 1, Info, Rest...> {};
template <typename... Parameters>
struct Tensors<0, Parameters...> {
  using type = void(Parameters...);
};
template <int Count, typename Descriptor>
using Regular = std::conditional_t<std::is_same_v<Descriptor, NullDescriptor>, Tensors<Count>,
                                   Tensors<Count, const Descriptor&>>;

/// The parameters of a layer's Is...Supported call. Most have their slots, and then their descriptor.
template <LayerType, int Slots, typename Descriptor>
struct Signature : Regular<Slots, Descriptor> {};

#define ULNA_ARMNN_SIGNATURE(Kind, ...) \
  template <int Slots, typename D>      \
  struct Signature<LayerType::Kind, Slots, D> : Tensors<__VA_ARGS__> {};
ULNA_ARMNN_SIGNATURE(BatchNormalization, 6, const D&)
ULNA_ARMNN_SIGNATURE(Concat, 0, Infos, Info, const D&)
ULNA_ARMNN_SIGNATURE(Convolution2d, 2, const D&, Info, const Optional<TensorInfo>&)
ULNA_ARMNN_SIGNATURE(Convolution3d, 2, const D&, Info, const Optional<TensorInfo>&)
ULNA_ARMNN_SIGNATURE(DepthwiseConvolution2d, 2, const D&, Info, const Optional<TensorInfo>&)
ULNA_ARMNN_SIGNATURE(DetectionPostProcess, 7, const D&)
ULNA_ARMNN_SIGNATURE(FakeQuantization, 1, const D&)
ULNA_ARMNN_SIGNATURE(FullyConnected, 4, const D&)
ULNA_ARMNN_SIGNATURE(Fused, 0, const InfoReferences&, const InfoReferences&, const D&)
ULNA_ARMNN_SIGNATURE(Lstm, Slots, const D&, const LstmInputParamsInfo&)
ULNA_ARMNN_SIGNATURE(PreCompiled, 1, const D&)
ULNA_ARMNN_SIGNATURE(QLstm, Slots, const D&, const LstmInputParamsInfo&)
ULNA_ARMNN_SIGNATURE(QuantizedLstm, Slots, const QuantizedLstmInputParamsInfo&)
ULNA_ARMNN_SIGNATURE(Splitter, 1, const InfoReferences&, const D&)
ULNA_ARMNN_SIGNATURE(Stack, 0, const Infos&, Info, const D&)
ULNA_ARMNN_SIGNATURE(StandIn, 0, const Infos&, const Infos&, const D&)
ULNA_ARMNN_SIGNATURE(TransposeConvolution2d, 2, const D&, Info, const Optional<TensorInfo>&)
ULNA_ARMNN_SIGNATURE(UnidirectionalSequenceLstm, Slots, const D&, const LstmInputParamsInfo&)
#undef ULNA_ARMNN_SIGNATURE

/// Deals the arguments of IsLayerSupported out to the parameters of one layer's own call.
struct Arguments {
  template <typename Parameter>
  Parameter take() {
    if constexpr (std::is_same_v<Parameter, TensorInfo>) {
      return infos.at(next++);
    } else if constexpr (std::is_same_v<Parameter, Optional<TensorInfo>>) {
      return next < infos.size() && infos[next] != TensorInfo() ? Parameter(infos[next]) : Parameter();
    } else if constexpr (std::is_same_v<Parameter, LstmInputParamsInfo>) {
      return lstm.value();
    } else if constexpr (std::is_same_v<Parameter, QuantizedLstmInputParamsInfo>) {
      return quantized_lstm.value();
    } else if constexpr (std::is_base_of_v<BaseDescriptor, Parameter>) {
      return dynamic_cast<const Parameter&>(descriptor);
    } else {
      // A list holds either the inputs or the outputs.
      Parameter list;
      for (const std::size_t end = next == 0 ? count_inputs() : infos.size(); next < end; ++next) {
        if constexpr (std::is_same_v<Parameter, Infos>) {
          list.push_back(&infos.at(next));
        } else {
          list.emplace_back(infos.at(next));
        }
      }
      return list;
    }
  }

  std::size_t count_inputs() const {
    if (const auto* stand_in = dynamic_cast<const StandInDescriptor*>(&descriptor))
      return stand_in->m_NumInputs;
    if (const auto* fused = dynamic_cast<const FusedDescriptor*>(&descriptor)) return fused->m_NumInputSlots;
    return infos.size() - 1;
  }

  std::vector<TensorInfo> infos;
  const BaseDescriptor& descriptor;
  const Optional<LstmInputParamsInfo>& lstm;
  const Optional<QuantizedLstmInputParamsInfo>& quantized_lstm;
  std::size_t next = 0;
};

inline bool refuse(const Optional<std::string&>& reason, const char* layer) {
  if (reason) reason.value() = std::string("it has no ") + layer;
  return false;
}

// Each layer's call is in a base class of its own, because that lets a template spell its parameters.
// NOLINTBEGIN(bugprone-macro-parentheses,performance-unnecessary-value-param)
#define ULNA_ARMNN_QUERY(Kind, Described, form, inputs, outputs)                                   \
  template <typename = Signature<LayerType::Kind, inputs + outputs, Described##Descriptor>::type>  \
  struct Kind##Query;                                                                              \
  template <typename... Parameters>                                                                \
  struct Kind##Query<void(Parameters...)> {                                                        \
    virtual bool Is##Kind##Supported(Parameters..., Optional<std::string&> reason = {}) const {    \
      return refuse(reason, #Kind);                                                                \
    }                                                                                              \
                                                                                                   \
   protected:                                                                                      \
    ~Kind##Query() = default;                                                                      \
    bool ask(Arguments& arguments, Optional<std::string&> reason) const {                          \
      return ordered(                                                                              \
          *this, &Kind##Query::Is##Kind##Supported, reason,                                        \
          std::tuple<std::decay_t<Parameters>...>{arguments.take<std::decay_t<Parameters>>()...}); \
    }                                                                                              \
  };
// NOLINTEND(bugprone-macro-parentheses,performance-unnecessary-value-param)

/// The arguments come as a tuple, since braces evaluate theirs in order.
template <typename Query, typename Call, typename Tuple>
bool ordered(const Query& query, Call call, const Optional<std::string&>& reason, const Tuple& arguments) {
  return std::apply([&](const auto&... each) { return (query.*call)(each..., reason); }, arguments);
}

ULNA_ARMNN_LAYERS(ULNA_ARMNN_QUERY)
#undef ULNA_ARMNN_QUERY

struct End {};

}  // namespace queries

/// A backend overrides IsLayerSupported. One that was written before 23.08 may override each layer's own
/// Is...Supported instead.
#define ULNA_ARMNN_BASE(Kind, ...) \
 public                            \
  queries::Kind##Query<>,
class ILayerSupport : ULNA_ARMNN_LAYERS(ULNA_ARMNN_BASE) queries::End {
#undef ULNA_ARMNN_BASE
 public:
  virtual ~ILayerSupport() = default;

  /// `infos` are the inputs, the outputs, and then any weights and bias. A bias that is off is TensorInfo().
  virtual bool IsLayerSupported(
      const LayerType& type, const std::vector<TensorInfo>& infos, const BaseDescriptor& descriptor,
      const Optional<LstmInputParamsInfo>& lstm = EmptyOptional(),
      const Optional<QuantizedLstmInputParamsInfo>& quantized_lstm = EmptyOptional(),
      Optional<std::string&> reason = EmptyOptional()) const {
    queries::Arguments arguments{infos, descriptor, lstm, quantized_lstm};
    switch (type) {
#define ULNA_ARMNN_CASE(Kind, ...) \
  case LayerType::Kind: return queries::Kind##Query<>::ask(arguments, reason);
      ULNA_ARMNN_LAYERS(ULNA_ARMNN_CASE)
#undef ULNA_ARMNN_CASE
    }
    return false;
  }

  // Arm NN names these two after no layer.

  virtual bool IsDepthwiseConvolutionSupported(const TensorInfo&, const TensorInfo&,
                                               const DepthwiseConvolution2dDescriptor&, const TensorInfo&,
                                               const Optional<TensorInfo>&,
                                               Optional<std::string&> reason = EmptyOptional()) const {
    return queries::refuse(reason, "DepthwiseConvolution2d");
  }
  virtual bool IsDilatedDepthwiseConvolutionSupported(const TensorInfo&, const TensorInfo&,
                                                      const DepthwiseConvolution2dDescriptor&,
                                                      const TensorInfo&, const Optional<TensorInfo>&,
                                                      Optional<std::string&> reason = EmptyOptional()) const {
    return queries::refuse(reason, "dilated DepthwiseConvolution2d");
  }

 private:
  bool IsDepthwiseConvolution2dSupported(const TensorInfo& input, const TensorInfo& output,
                                         const DepthwiseConvolution2dDescriptor& descriptor,
                                         const TensorInfo& weights, const Optional<TensorInfo>& bias,
                                         Optional<std::string&> reason) const override {
    return IsDepthwiseConvolutionSupported(input, output, descriptor, weights, bias, reason);
  }
};

using ILayerSupportSharedPtr = std::shared_ptr<ILayerSupport>;

}  // namespace armnn
