// Copies between tensors, of which one may be on a device.
#pragma once

#include "ulna/tensor.h"

namespace ulna::runtime {

/// Copies `source` into `target`, and returns that.
Tensor filled(Tensor target, const Tensor& source);

/// The tensor itself, or a copy if it is on a device.
Tensor on_host(const Tensor& tensor);

}  // namespace ulna::runtime
