#pragma once

#include "armnn/backends/Workload.hpp"
#include "backendsCommon/WorkloadUtils.hpp"

namespace armnn {

class CopyMemGenericWorkload : public BaseWorkload<MemCopyQueueDescriptor> {
 public:
  using BaseWorkload::BaseWorkload;

  void Execute() const override {
    for (std::size_t i = 0; i < m_Data.m_Inputs.size(); ++i)
      CopyTensorContentsGeneric(m_Data.m_Inputs[i], m_Data.m_Outputs.at(i), std::memcpy);
  }
};

}  // namespace armnn
