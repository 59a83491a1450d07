#pragma once

#include "ulna/session.h"

namespace ulna::unstable {

/// The start of a dma-buf, as a tensor on the session's OpenCL device. Empty if the session has no such
/// device, or if its driver cannot import the buffer.
Tensor try_importing_dma_buf(const Session& session, TensorType type, int descriptor);

}  // namespace ulna::unstable
