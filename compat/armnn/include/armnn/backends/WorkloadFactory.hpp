#pragma once

#include "armnn/INetwork.hpp"
#include "armnn/backends/Workload.hpp"
#include "backendsCommon/TensorHandleFactoryRegistry.hpp"

namespace armnn {

/// Makes the workloads of one backend in one loaded network.
class IWorkloadFactory {
 public:
  virtual ~IWorkloadFactory() = default;

  virtual const BackendId& GetBackendId() const = 0;
  virtual void AfterWorkloadsCreated() {}

  static bool IsLayerSupported(const BackendId& backend, const IConnectableLayer& layer,
                               const Optional<DataType>&, std::string& reason, const ModelOptions& = {}) {
    return ulna_host().supports(backend, layer, reason);
  }
  static bool IsLayerSupported(const IConnectableLayer& layer, const Optional<DataType>& type,
                               std::string& reason, const ModelOptions& options = {}) {
    return IsLayerSupported(layer.GetBackendId(), layer, type, reason, options);
  }

  /// These serve a backend that has no tensor handle factory.
  virtual std::unique_ptr<ITensorHandle> CreateTensorHandle(const TensorInfo& info,
                                                            bool is_managed = true) const = 0;
  virtual std::unique_ptr<ITensorHandle> CreateTensorHandle(const TensorInfo& info, DataLayout layout,
                                                            bool is_managed = true) const = 0;
  virtual bool SupportsSubTensors() const = 0;
  virtual std::unique_ptr<ITensorHandle> CreateSubTensorHandle(ITensorHandle& parent,
                                                               const TensorShape& shape,
                                                               const unsigned* origin) const = 0;

  /// `descriptor` is the layer's own kind of queue descriptor. Gives null for a layer that it cannot make.
  virtual std::unique_ptr<IWorkload> CreateWorkload(LayerType type, const QueueDescriptor& descriptor,
                                                    const WorkloadInfo& info) const {
    switch (type) {
#define ULNA_ARMNN_CASE(Kind, ...) \
  case LayerType::Kind: return Create##Kind(static_cast<const Kind##QueueDescriptor&>(descriptor), info);
      ULNA_ARMNN_LAYERS(ULNA_ARMNN_CASE)
#undef ULNA_ARMNN_CASE
    }
    return nullptr;
  }

  // A backend that was written before 23.08 may override these instead.
#define ULNA_ARMNN_CREATE(Kind, ...)                                                                         \
  virtual std::unique_ptr<IWorkload> Create##Kind(const Kind##QueueDescriptor&, const WorkloadInfo&) const { \
    return nullptr;                                                                                          \
  }
  ULNA_ARMNN_LAYERS(ULNA_ARMNN_CREATE)
#undef ULNA_ARMNN_CREATE
};

}  // namespace armnn
