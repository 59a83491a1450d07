#pragma once

#include "armnn/IRuntime.hpp"
#include "armnn/backends/ITensorHandle.hpp"

namespace armnn {

enum class CapabilityClass { PaddingRequired = 1, FallbackImportDisabled = 2, CapabilityClassMax = 254 };
enum class EdgeStrategy { Undefined, DirectCompatibility, ExportToTarget, CopyToTarget };

struct Capability {
  Capability(CapabilityClass kind, bool value) : m_CapabilityClass(kind), m_Value(value) {}

  CapabilityClass m_CapabilityClass;
  bool m_Value;
};

class ITensorHandleFactory {
 public:
  using FactoryId = std::string;
  // NOLINTBEGIN(bugprone-throwing-static-initialization): their type is Arm NN's.
  static inline const FactoryId LegacyFactoryId = "armnn_legacy_factory";
  static inline const FactoryId DeferredFactoryId = "armnn_deferred_factory";
  // NOLINTEND(bugprone-throwing-static-initialization)

  virtual ~ITensorHandleFactory() = default;
  virtual const FactoryId& GetId() const = 0;

  virtual std::unique_ptr<ITensorHandle> CreateTensorHandle(const TensorInfo& info) const = 0;
  virtual std::unique_ptr<ITensorHandle> CreateTensorHandle(const TensorInfo& info,
                                                            DataLayout layout) const = 0;
  virtual std::unique_ptr<ITensorHandle> CreateTensorHandle(const TensorInfo& info,
                                                            bool /*is_managed*/) const {
    return CreateTensorHandle(info);
  }
  virtual std::unique_ptr<ITensorHandle> CreateTensorHandle(const TensorInfo& info, DataLayout layout,
                                                            bool /*is_managed*/) const {
    return CreateTensorHandle(info, layout);
  }
  virtual bool SupportsMapUnmap() const { return true; }

  // Ulna does not ask about the rest: each tensor has a handle of its own, and is copied between backends.

  virtual bool SupportsSubTensors() const = 0;
  virtual std::unique_ptr<ITensorHandle> CreateSubTensorHandle(ITensorHandle& parent,
                                                               const TensorShape& shape,
                                                               const unsigned* origin) const = 0;
  virtual bool SupportsInPlaceComputation() const { return false; }
  virtual MemorySourceFlags GetExportFlags() const { return 0; }
  virtual MemorySourceFlags GetImportFlags() const { return 0; }
  virtual std::vector<Capability> GetCapabilities(const IConnectableLayer*, const IConnectableLayer*,
                                                  CapabilityClass) {
    return {};
  }
};

}  // namespace armnn
