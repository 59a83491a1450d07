#pragma once

#include <string>
#include <vector>

#include "armnn/Tensor.hpp"

namespace armnn {

/// The types of a workload's tensors.
struct WorkloadInfo {
  std::vector<TensorInfo> m_InputTensorInfos;
  std::vector<TensorInfo> m_OutputTensorInfos;
  Optional<TensorInfo> m_WeightsTensorInfo = EmptyOptional();
  Optional<TensorInfo> m_BiasTensorInfo = EmptyOptional();
  Optional<std::string> m_ConvolutionMethod = EmptyOptional();
  std::string m_Name = {};
};

}  // namespace armnn
