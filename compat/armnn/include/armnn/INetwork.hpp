// Building a network, looking at its layers, and optimizing it.
#pragma once

#include <iosfwd>
#include <memory>

#include "armnn/Descriptors.hpp"
#include "armnn/IProfiler.hpp"
#include "armnn/IStrategy.hpp"
#include "armnn/Logging.hpp"
#include "armnn/LstmParams.hpp"
#include "armnn/OptimizerOptions.hpp"
#include "armnn/Utils.hpp"

namespace armnn {

class ConstTensorHandle;
class IConnectableLayer;
class IOutputSlot;
/// The list of layers. The classes here are handles on its entries. Their calls are virtual so that a backend
/// in a shared library can make them without linking to Ulna.
class UlnaNetwork;

class IInputSlot {
 public:
  virtual ~IInputSlot() = default;

  const IOutputSlot* GetConnection() const { return const_cast<IInputSlot*>(this)->GetConnection(); }
  virtual IOutputSlot* GetConnection();
  unsigned GetSlotIndex() const { return index_; }
  const IConnectableLayer& GetOwningIConnectableLayer() const { return *owner_; }
  IConnectableLayer& GetOwningIConnectableLayer() { return *owner_; }

  /// Overrides the producer's, for this consumer.
  virtual void SetTensorInfo(const TensorInfo& info);
  virtual const TensorInfo& GetTensorInfo() const;
  virtual bool IsTensorInfoSet() const;
  virtual bool IsTensorInfoOverridden() const;

 private:
  friend UlnaNetwork;
  friend IOutputSlot;
  IInputSlot(IConnectableLayer* owner, unsigned index) : owner_(owner), index_(index) {}
  IConnectableLayer* owner_;
  unsigned index_;
};

class IOutputSlot {
 public:
  virtual ~IOutputSlot() = default;

  /// Gives the connection's index.
  virtual int Connect(IInputSlot& destination);
  virtual void Disconnect(IInputSlot& destination);
  unsigned GetNumConnections() const { return static_cast<unsigned>(consumers_.size()); }
  const IInputSlot* GetConnection(unsigned index) const {
    return const_cast<IOutputSlot*>(this)->GetConnection(index);
  }
  virtual IInputSlot* GetConnection(unsigned index);

  virtual void SetTensorInfo(const TensorInfo& info);
  virtual const TensorInfo& GetTensorInfo() const;
  virtual bool IsTensorInfoSet() const;

  unsigned CalculateIndexOnOwner() const { return index_; }
  virtual LayerGuid GetOwningLayerGuid() const;
  const IConnectableLayer& GetOwningIConnectableLayer() const { return *owner_; }
  IConnectableLayer& GetOwningIConnectableLayer() { return *owner_; }

 private:
  friend UlnaNetwork;
  IOutputSlot(IConnectableLayer* owner, unsigned index) : owner_(owner), index_(index) {}
  IConnectableLayer* owner_;
  unsigned index_;
  std::vector<IInputSlot*> consumers_;
};

class IConnectableLayer {
 public:
  using ConstantTensors = std::vector<std::reference_wrapper<std::shared_ptr<ConstTensorHandle>>>;
  using ImmutableConstantTensors =
      std::vector<std::reference_wrapper<const std::shared_ptr<ConstTensorHandle>>>;

  virtual ~IConnectableLayer() = default;
  IConnectableLayer(const IConnectableLayer&) = delete;
  IConnectableLayer& operator=(const IConnectableLayer&) = delete;

  virtual const char* GetName() const;
  virtual LayerType GetType() const;
  LayerGuid GetGuid() const { return guid_; }
  virtual const BaseDescriptor& GetParameters() const;

  unsigned GetNumInputSlots() const { return static_cast<unsigned>(inputs_.size()); }
  unsigned GetNumOutputSlots() const { return static_cast<unsigned>(outputs_.size()); }
  const IInputSlot& GetInputSlot(unsigned index) const {
    return const_cast<IConnectableLayer*>(this)->GetInputSlot(index);
  }
  const IOutputSlot& GetOutputSlot(unsigned index) const {
    return const_cast<IConnectableLayer*>(this)->GetOutputSlot(index);
  }
  virtual IInputSlot& GetInputSlot(unsigned index);
  virtual IOutputSlot& GetOutputSlot(unsigned index);

  virtual std::vector<TensorShape> InferOutputShapes(const std::vector<TensorShape>& input_shapes) const;
  virtual void ExecuteStrategy(IStrategy& strategy) const;

  /// The tensors of its Add call, for reading. One that was left out is null.
  virtual ConstantTensors GetConstantTensorsByRef();
  ImmutableConstantTensors GetConstantTensorsByRef() const {
    const ConstantTensors tensors = const_cast<IConnectableLayer*>(this)->GetConstantTensorsByRef();
    return {tensors.begin(), tensors.end()};
  }

  /// These choose between a vendor's backend and Ulna's own, and do not choose among the latter.
  void BackendSelectionHint(const Optional<BackendId>& backend) { placement_.hint = backend; }
  void SetBackendId(const BackendId& backend) { BackendSelectionHint(backend); }
  /// In an optimized network, the vendor's backend that runs it. Undefined for a layer that Ulna runs.
  const BackendId& GetBackendId() const { return placement_.backend; }

 private:
  friend UlnaNetwork;
  friend IInputSlot;
  friend IOutputSlot;
  friend UlnaAccess;
  /// What concerns backends, and so is not in the list of layers.
  struct Placement {
    Optional<BackendId> hint;
    BackendId backend;
    /// Of a PreCompiled layer.
    std::shared_ptr<void> blob;
  };

  IConnectableLayer(UlnaNetwork* network, std::size_t position, LayerGuid guid)
      : network_(network), position_(position), guid_(guid) {}
  UlnaNetwork* network_;
  std::size_t position_;
  LayerGuid guid_;
  std::vector<IInputSlot> inputs_;
  std::vector<IOutputSlot> outputs_;
  Placement placement_;
  std::vector<std::shared_ptr<ConstTensorHandle>> constants_;
};

class INetwork;
class IOptimizedNetwork;
using INetworkPtr = std::unique_ptr<INetwork, void (*)(INetwork*)>;
using IOptimizedNetworkPtr = std::unique_ptr<IOptimizedNetwork, void (*)(IOptimizedNetwork*)>;
using CompiledBlobDeleter = std::function<void(const void*)>;
using CompiledBlobPtr = std::unique_ptr<void, CompiledBlobDeleter>;
using PreCompiledObjectDeleter = CompiledBlobDeleter;
using PreCompiledObjectPtr = CompiledBlobPtr;

/// Layers belong to their network, and tensors that are given to an Add call are copied.
class INetwork {
  using Added = IConnectableLayer*;
  using Name = const char*;

 public:
  static INetwork* CreateRaw(const NetworkOptions& options = {});
  static INetworkPtr Create(const NetworkOptions& options = {}) { return {CreateRaw(options), Destroy}; }
  static void Destroy(INetwork* network);

  virtual Status PrintGraph();
  virtual void ExecuteStrategy(IStrategy& strategy) const;

#define ULNA_ARMNN_ADD_plain(Kind, Described) \
  Added Add##Kind##Layer(Name name = nullptr) { return add(LayerType::Kind, NullDescriptor(), name); }
#define ULNA_ARMNN_ADD_described(Kind, Described)                                        \
  Added Add##Kind##Layer(const Described##Descriptor& descriptor, Name name = nullptr) { \
    return add(LayerType::Kind, descriptor, name);                                       \
  }
#define ULNA_ARMNN_ADD_special(Kind, Described)
#define ULNA_ARMNN_ADD_internal(Kind, Described)
#define ULNA_ARMNN_ADD(Kind, Described, form, ...) ULNA_ARMNN_ADD_##form(Kind, Described)
  ULNA_ARMNN_LAYERS(ULNA_ARMNN_ADD)
#undef ULNA_ARMNN_ADD_plain
#undef ULNA_ARMNN_ADD_described
#undef ULNA_ARMNN_ADD_special
#undef ULNA_ARMNN_ADD_internal
#undef ULNA_ARMNN_ADD

  Added AddInputLayer(LayerBindingId id, Name name = nullptr) {
    return add(LayerType::Input, NullDescriptor(), name, {}, id);
  }
  Added AddOutputLayer(LayerBindingId id, Name name = nullptr) {
    return add(LayerType::Output, NullDescriptor(), name, {}, id);
  }
  Added AddConstantLayer(const ConstTensor& tensor, Name name = nullptr) {
    return add(LayerType::Constant, NullDescriptor(), name, {&tensor});
  }
  Added AddBatchNormalizationLayer(const BatchNormalizationDescriptor& descriptor, const ConstTensor& mean,
                                   const ConstTensor& variance, const ConstTensor& beta,
                                   const ConstTensor& gamma, Name name = nullptr) {
    return add(LayerType::BatchNormalization, descriptor, name, {&mean, &variance, &beta, &gamma});
  }
  Added AddDetectionPostProcessLayer(const DetectionPostProcessDescriptor& descriptor,
                                     const ConstTensor& anchors, Name name = nullptr) {
    return add(LayerType::DetectionPostProcess, descriptor, name, {&anchors});
  }
  Added AddTransposeConvolution2dLayer(const TransposeConvolution2dDescriptor& descriptor,
                                       const ConstTensor& weights, const Optional<ConstTensor>& bias,
                                       Name name = nullptr) {
    return add(LayerType::TransposeConvolution2d, descriptor, name,
               {&weights, bias ? &bias.value() : nullptr});
  }
  Added AddLstmLayer(const LstmDescriptor& descriptor, const LstmInputParams& tensors, Name name = nullptr) {
    return add(LayerType::Lstm, descriptor, name, tensors.ulna_all());
  }
  Added AddUnidirectionalSequenceLstmLayer(const LstmDescriptor& descriptor, const LstmInputParams& tensors,
                                           Name name = nullptr) {
    return add(LayerType::UnidirectionalSequenceLstm, descriptor, name, tensors.ulna_all());
  }
  Added AddQLstmLayer(const QLstmDescriptor& descriptor, const LstmInputParams& tensors,
                      Name name = nullptr) {
    return add(LayerType::QLstm, descriptor, name, tensors.ulna_all());
  }
  Added AddQuantizedLstmLayer(const QuantizedLstmInputParams& tensors, Name name = nullptr) {
    return add(LayerType::QuantizedLstm, NullDescriptor(), name, tensors.ulna_all());
  }
  /// The backend's workload is given the blob, which lasts as long as any network that has the layer.
  virtual Added AddPrecompiledLayer(const PreCompiledDescriptor& descriptor, CompiledBlobPtr blob,
                                    const Optional<BackendId>& backend, Name name = nullptr);

  // The forms of 20.08. Weights become Constant layers, and those of a depthwise convolution are [M, I, H,
  // W].

#define ULNA_ARMNN_ADD(Kind)                                                                   \
  Added Add##Kind##Layer(const Kind##Descriptor& descriptor, const ConstTensor& weights,       \
                         const Optional<ConstTensor>& bias, Name name = nullptr) {             \
    return add(LayerType::Kind, descriptor, name, {&weights, bias ? &bias.value() : nullptr}); \
  }                                                                                            \
  Added Add##Kind##Layer(const Kind##Descriptor& descriptor, const ConstTensor& weights,       \
                         Name name = nullptr) {                                                \
    return Add##Kind##Layer(descriptor, weights, EmptyOptional(), name);                       \
  }
  ULNA_ARMNN_ADD(Convolution2d)
  ULNA_ARMNN_ADD(DepthwiseConvolution2d)
  ULNA_ARMNN_ADD(FullyConnected)
#undef ULNA_ARMNN_ADD

  Added AddAbsLayer(Name name = nullptr) { return AddElementwiseUnaryLayer(UnaryOperation::Abs, name); }
  Added AddRsqrtLayer(Name name = nullptr) { return AddElementwiseUnaryLayer(UnaryOperation::Rsqrt, name); }
  Added AddEqualLayer(Name name = nullptr) { return AddComparisonLayer(ComparisonOperation::Equal, name); }
  Added AddGreaterLayer(Name name = nullptr) {
    return AddComparisonLayer(ComparisonOperation::Greater, name);
  }
  Added AddGatherLayer(Name name = nullptr) { return AddGatherLayer(GatherDescriptor(), name); }
  Added AddMergerLayer(const MergerDescriptor& descriptor, Name name = nullptr) {
    return AddConcatLayer(descriptor, name);
  }
  Added AddResizeBilinearLayer(const ResizeBilinearDescriptor& descriptor, Name name = nullptr) {
    return AddResizeLayer(ulna_modernised(descriptor), name);
  }

 private:
  friend UlnaAccess;
  INetwork();
  virtual ~INetwork();
  virtual Added add(LayerType type, const BaseDescriptor& descriptor, Name name,
                    const std::vector<const ConstTensor*>& held = {}, LayerBindingId binding = 0);

  std::unique_ptr<UlnaNetwork> network_;
};

class IOptimizedNetwork {
 public:
  IOptimizedNetwork(const IOptimizedNetwork& other, const ModelOptions& options);
  ~IOptimizedNetwork();
  static void Destroy(IOptimizedNetwork* network);

  Status PrintGraph();
  Status SerializeToDot(std::ostream& stream) const;
  LayerGuid GetGuid() const;
  std::size_t GetNumInputs() const;
  std::size_t GetNumOutputs() const;
  /// Shows the network's own layers, with every shape settled. A parsed model is one PreCompiled layer,
  /// unless a vendor's backend was preferred.
  void ExecuteStrategy(IStrategy& strategy) const;
  const std::shared_ptr<IProfiler>& GetProfiler() const { return profiler_; }

 private:
  friend UlnaAccess;
  struct State;
  explicit IOptimizedNetwork(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
  std::shared_ptr<IProfiler> profiler_ = std::make_shared<IProfiler>();
};

/// Checks the network, and works on a copy. `messages` is given the warnings, which are also logged.
IOptimizedNetworkPtr Optimize(const INetwork& network, const std::vector<BackendId>& preferences,
                              const IDeviceSpec& device, const OptimizerOptionsOpaque& options = {},
                              Optional<std::vector<std::string>&> messages = EmptyOptional());

}  // namespace armnn
