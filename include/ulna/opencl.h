// Tensors that stay on an OpenCL device. A session takes them as inputs, and runs into them as outputs. It
// uses them in place if its "opencl" backend is on their context, and otherwise copies them by way of the
// host.
#pragma once

#include "ulna/session.h"

/// What OpenCL's `cl_mem` points to.
struct _cl_mem;

namespace ulna::opencl {

/// The queue of the session's first "opencl" backend, which lives as long as the session. A run follows the
/// commands that are already in it, and has finished when it returns. Throws if there is no such backend.
_cl_command_queue* queue_of(const Session& session);

/// Views the start of the caller's buffer, which must belong to the queue's context. Retains both.
Tensor borrow(TensorType type, _cl_mem* buffer, _cl_command_queue* queue);
/// A copy of a host tensor on the queue's device.
Tensor upload(const Tensor& tensor, _cl_command_queue* queue);
Tensor download(const Tensor& tensor);
/// The buffer of a tensor from `borrow` or `upload`.
_cl_mem* buffer_of(const Tensor& tensor);

}  // namespace ulna::opencl
