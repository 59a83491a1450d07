// Queue descriptors: the tensors and the settings from which a workload is made.
#pragma once

#include "armnn/Descriptors.hpp"
#include "armnn/LstmParams.hpp"
#include "armnn/backends/TensorHandle.hpp"
#include "armnn/backends/WorkloadInfo.hpp"
#include "armnn/profiling/ILocalPacketHandler.hpp"

namespace armnn {

inline DataType GetBiasDataType(DataType input) {
  return IsQuantizedType(input) ? DataType::Signed32 : input;
}

struct QueueDescriptor {
  virtual ~QueueDescriptor() = default;

  void ValidateInputsOutputs(const std::string& name, unsigned inputs, unsigned outputs) const {
    ConditionalThrow<InvalidArgumentException>(
        m_Inputs.size() == inputs && m_Outputs.size() == outputs,
        name + " needs " + std::to_string(inputs) + " inputs and " + std::to_string(outputs) + " outputs");
  }
  template <typename T>
  const T* GetAdditionalInformation() const {
    return static_cast<const T*>(m_AdditionalInfoObject);
  }

  std::vector<ITensorHandle*> m_Inputs;
  std::vector<ITensorHandle*> m_Outputs;
  void* m_AdditionalInfoObject = nullptr;
  bool m_AllowExpandedDims = false;
};

template <typename Descriptor>
struct QueueDescriptorWithParameters : QueueDescriptor {
  Descriptor m_Parameters;
};

namespace queues {

using Constants = std::vector<const ConstTensorHandle*>;

/// What a layer's queue descriptor has beside its slots and settings. `ulna_assign` takes the tensors of the
/// layer's Add call.
template <LayerType>
struct Extras {};

struct Weights {
  void ulna_assign(const Constants& all) { std::tie(m_Weight, m_Bias) = std::tie(all[0], all[1]); }
  /// Null if it is not constant.
  const ConstTensorHandle *m_Weight = nullptr, *m_Bias = nullptr;
};

struct Origins {
  struct ViewOrigin {
    ViewOrigin(std::vector<unsigned> origin = {}) : m_Origin(std::move(origin)) {}
    std::vector<unsigned> m_Origin;
  };
  std::vector<ViewOrigin> m_ViewOrigins;
};

struct Statistics {
  void ulna_assign(const Constants& all) {
    std::tie(m_Mean, m_Variance, m_Beta, m_Gamma) = std::tie(all[0], all[1], all[2], all[3]);
  }
  const ConstTensorHandle *m_Mean = nullptr, *m_Variance = nullptr, *m_Beta = nullptr, *m_Gamma = nullptr;
};

struct Anchors {
  void ulna_assign(const Constants& all) { m_Anchors = all[0]; }
  const ConstTensorHandle* m_Anchors = nullptr;
};

struct Value {
  void ulna_assign(const Constants& all) { m_LayerOutput = all[0]; }
  const ConstTensorHandle* m_LayerOutput = nullptr;
};

struct Blob {
  void* m_PreCompiledObject = nullptr;
};

// NOLINTBEGIN(bugprone-macro-parentheses)
#define ULNA_ARMNN_EXTRAS(Kind, Base) \
  template <>                         \
  struct Extras<LayerType::Kind> : Base {};
// NOLINTEND(bugprone-macro-parentheses)
ULNA_ARMNN_EXTRAS(BatchNormalization, Statistics)
ULNA_ARMNN_EXTRAS(Concat, Origins)
ULNA_ARMNN_EXTRAS(Constant, Value)
ULNA_ARMNN_EXTRAS(Convolution2d, Weights)
ULNA_ARMNN_EXTRAS(DepthwiseConvolution2d, Weights)
ULNA_ARMNN_EXTRAS(DetectionPostProcess, Anchors)
ULNA_ARMNN_EXTRAS(FullyConnected, Weights)
ULNA_ARMNN_EXTRAS(Lstm, BasicLstmParams<ConstTensorHandle>)
ULNA_ARMNN_EXTRAS(PreCompiled, Blob)
ULNA_ARMNN_EXTRAS(QLstm, BasicLstmParams<ConstTensorHandle>)
ULNA_ARMNN_EXTRAS(QuantizedLstm, BasicQuantizedLstmParams<ConstTensorHandle>)
ULNA_ARMNN_EXTRAS(Splitter, Origins)
ULNA_ARMNN_EXTRAS(TransposeConvolution2d, Weights)
ULNA_ARMNN_EXTRAS(UnidirectionalSequenceLstm, BasicLstmParams<ConstTensorHandle>)
#undef ULNA_ARMNN_EXTRAS

template <LayerType Type, typename Descriptor>
struct Queue : std::conditional_t<std::is_same_v<Descriptor, NullDescriptor>, QueueDescriptor,
                                  QueueDescriptorWithParameters<Descriptor>>,
               Extras<Type> {
  /// Optimize has checked the layer's types and shapes, so this checks only that each has its tensor.
  void Validate(const WorkloadInfo& info) const {
    this->ValidateInputsOutputs(GetLayerTypeAsCString(Type),
                                static_cast<unsigned>(info.m_InputTensorInfos.size()),
                                static_cast<unsigned>(info.m_OutputTensorInfos.size()));
  }
};

/// Inputs and outputs are copies.
constexpr LayerType queued_as(LayerType type) {
  return type == LayerType::Input || type == LayerType::Output ? LayerType::MemCopy : type;
}

}  // namespace queues

#define ULNA_ARMNN_QUEUE(Kind, Described, ...) \
  using Kind##QueueDescriptor = queues::Queue<queues::queued_as(LayerType::Kind), Described##Descriptor>;
ULNA_ARMNN_LAYERS(ULNA_ARMNN_QUEUE)
#undef ULNA_ARMNN_QUEUE

using MergerQueueDescriptor = ConcatQueueDescriptor;

}  // namespace armnn
