#include "backends/opencl/device.h"
#include "backends/opencl/opencl.h"
#include "core/dtype.h"
#include "graph/internals.h"
#include "runtime/session_impl.h"
#include "runtime/transfer.h"
#include "ulna/opencl.h"

namespace ulna::opencl {
namespace {

std::shared_ptr<const Queue> adopt(cl_command_queue queue) {
  require_argument(queue != nullptr, "the OpenCL queue is null");
  return std::make_shared<const Queue>(queue);
}

const Buffer& buffer_in(const Tensor& tensor) {
  const auto* buffer = dynamic_cast<const Buffer*>(Internals::device_memory(tensor));
  require_argument(buffer != nullptr, "the tensor is not on an OpenCL device");
  return *buffer;
}

}  // namespace

cl_command_queue queue_of(const Session& session) {
  for (const auto& backend : Internals::impl(session).model()->environment.backends()) {
    if (const std::shared_ptr<const Queue> queue = queue_of(*backend)) return queue->get();
  }
  fail(ErrorKind::invalid_argument, "the session has no OpenCL device");
}

Tensor borrow(TensorType type, cl_mem buffer, cl_command_queue queue) {
  validate(type);
  auto memory = std::make_shared<const Buffer>(adopt(queue), buffer, type.byte_size());
  return Internals::wrap(std::move(type), std::move(memory));
}

Tensor upload(const Tensor& tensor, cl_command_queue queue) {
  require_argument(tensor && !tensor.is_on_device(), "only a tensor on the host can be uploaded");
  return Internals::wrap(tensor.type(), std::make_shared<const Buffer>(adopt(queue), tensor.bytes()));
}

Tensor download(const Tensor& tensor) {
  require_argument(tensor.is_on_device(), "the tensor is not on an OpenCL device");
  return runtime::on_host(tensor);
}

cl_mem buffer_of(const Tensor& tensor) { return buffer_in(tensor).get(); }

}  // namespace ulna::opencl
