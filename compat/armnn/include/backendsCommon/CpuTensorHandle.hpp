// The names of the tensor handles before 21.05.
#pragma once

#include "armnn/backends/TensorHandle.hpp"

namespace armnn {

using ConstCpuTensorHandle = ConstTensorHandle;
using ConstPassthroughCpuTensorHandle = ConstPassthroughTensorHandle;
using CpuTensorHandle = TensorHandle;
using PassthroughCpuTensorHandle = PassthroughTensorHandle;
using ScopedCpuTensorHandle = ScopedTensorHandle;

}  // namespace armnn
