#include "backends/opencl/buffer.h"
#include "backends/opencl/opencl.h"
#include "core/dtype.h"
#include "graph/internals.h"
#include "runtime/session_impl.h"
#include "runtime/transfer.h"
#include "ulna/opencl.h"
#include "ulna/unstable/dma_buf.h"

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

std::shared_ptr<const Queue> find_queue(const Session& session) {
  for (const auto& backend : Internals::impl(session).model()->environment.backends()) {
    if (std::shared_ptr<const Queue> queue = queue_of(*backend)) return queue;
  }
  return nullptr;
}

}  // namespace

cl_command_queue queue_of(const Session& session) {
  const std::shared_ptr<const Queue> queue = find_queue(session);
  require_argument(queue != nullptr, "the session has no OpenCL device");
  return queue->get();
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

ulna::Tensor ulna::unstable::try_importing_dma_buf(const Session& session, TensorType type, int descriptor) {
  const std::shared_ptr<const opencl::Queue> queue = opencl::find_queue(session);
  const opencl::Owned<cl_mem> memory =
      queue ? opencl::try_importing_dma_buf(*queue, descriptor, type.byte_size()) : nullptr;
  return memory ? opencl::borrow(std::move(type), memory.get(), queue->get()) : Tensor();
}
