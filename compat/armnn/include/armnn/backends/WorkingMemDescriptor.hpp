#pragma once

#include <vector>

#include "armnn/backends/ITensorHandle.hpp"

namespace armnn {
namespace experimental {

struct WorkingMemDescriptor {
  std::vector<ITensorHandle*> m_Inputs;
  std::vector<ITensorHandle*> m_Outputs;
};

struct ExecutionData {
  void* m_Data = nullptr;
};

}  // namespace experimental

using namespace experimental;

}  // namespace armnn
