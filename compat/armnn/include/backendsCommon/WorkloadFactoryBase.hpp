#pragma once

#include "armnn/backends/WorkloadFactory.hpp"

namespace armnn {

/// Makes nothing.
class WorkloadFactoryBase : public IWorkloadFactory {
 public:
  bool SupportsSubTensors() const override { return false; }
  std::unique_ptr<ITensorHandle> CreateSubTensorHandle(ITensorHandle&, const TensorShape&,
                                                       const unsigned*) const override {
    return nullptr;
  }
  std::unique_ptr<ITensorHandle> CreateTensorHandle(const TensorInfo&, bool = true) const override {
    return nullptr;
  }
  std::unique_ptr<ITensorHandle> CreateTensorHandle(const TensorInfo&, DataLayout,
                                                    bool = true) const override {
    return nullptr;
  }
};

}  // namespace armnn
