#include "backends/opencl/buffer.h"

#include <algorithm>
#include <array>

#include "core/error.h"

namespace ulna::opencl {
namespace {

// From cl_arm_import_memory.
constexpr std::intptr_t import_type = 0x40B2;
constexpr std::intptr_t import_host = 0x40B3;
constexpr std::intptr_t import_dma_buf = 0x40B4;
using Import = cl_mem (*)(cl_context, cl_mem_flags, const std::intptr_t*, void*, std::size_t, cl_int*);

Owned<cl_mem> try_importing(const Queue& queue, cl_mem_flags access, std::intptr_t kind, void* memory,
                            std::size_t size) {
  auto* platform = query<cl_platform_id>(cl().GetDeviceInfo, queue.device().id, CL_DEVICE_PLATFORM);
  const auto function =
      reinterpret_cast<Import>(cl().GetExtensionFunctionAddressForPlatform(platform, "clImportMemoryARM"));
  const std::array<std::intptr_t, 3> properties{import_type, kind, 0};
  cl_int status = CL_SUCCESS;
  return Owned<cl_mem>(function != nullptr
                           ? function(queue.context(), access, properties.data(), memory, size, &status)
                           : nullptr);
}

Owned<cl_mem> allocate(const Queue& queue, std::size_t size) {
  if (size > queue.device().most_buffer_bytes) {
    fail(ErrorKind::device, "too little device memory: {} bytes are needed in one piece, and {} has {}", size,
         queue.device().name, queue.device().most_buffer_bytes);
  }
  return create("allocate", cl().CreateBuffer, queue.context(), CL_MEM_READ_WRITE,
                std::max<std::size_t>(size, 1), nullptr);
}

}  // namespace

Buffer::Buffer(std::shared_ptr<const Queue> queue, std::size_t size)
    : queue_(std::move(queue)), memory_(allocate(*queue_, size)), size_(size) {
  constexpr std::array<std::byte, 4> zeros{};
  write(std::span(zeros).first(std::min(size, zeros.size())));
}

Buffer::Buffer(std::shared_ptr<const Queue> queue, std::span<const std::byte> bytes)
    : queue_(std::move(queue)), memory_(allocate(*queue_, bytes.size())), size_(bytes.size()) {
  write(bytes);
}

Buffer::Buffer(std::shared_ptr<const Queue> queue, cl_mem memory, std::size_t size)
    : queue_(std::move(queue)), size_(size), whole_(memory) {
  require_argument(memory != nullptr, "a tensor cannot view a null buffer");
  require_argument(query<cl_context>(cl().GetMemObjectInfo, memory, CL_MEM_CONTEXT) == context(),
                   "the buffer and the queue belong to different contexts");
  const auto own_size = query<std::size_t>(cl().GetMemObjectInfo, memory, CL_MEM_SIZE);
  require_argument(own_size >= size, "the tensor takes {} bytes, but the buffer has {}", size, own_size);
  if (cl_mem whole = query<cl_mem>(cl().GetMemObjectInfo, memory, CL_MEM_ASSOCIATED_MEMOBJECT)) {
    whole_ = whole;
    offset_ = query<std::size_t>(cl().GetMemObjectInfo, memory, CL_MEM_OFFSET);
  }
  check(cl().RetainMemObject(memory), "use the buffer");
  memory_ = Owned<cl_mem>(memory);
}

void Buffer::read(std::span<std::byte> to) const {
  if (to.empty()) return;
  check(cl().EnqueueReadBuffer(queue_->get(), get(), CL_TRUE, start_, to.size(), to.data(), 0, nullptr,
                               nullptr),
        "read from the device");
}

void Buffer::write(std::span<const std::byte> from) const {
  if (from.empty()) return;
  check(cl().EnqueueWriteBuffer(queue_->get(), get(), CL_TRUE, start_, from.size(), from.data(), 0, nullptr,
                                nullptr),
        "write to the device");
  // A blocking write only promises that `from` is free again. Other queues must see the bytes too.
  check(cl().Finish(queue_->get()), "write to the device");
}

std::shared_ptr<const Buffer> Buffer::slice(std::size_t offset, std::size_t size) const {
  auto view = std::make_shared<Buffer>(*this);
  view->start_ += offset;
  view->offset_ += offset;
  view->size_ = size;
  return view;
}

bool Buffer::overlaps(const DeviceMemory& other) const {
  const auto* buffer = dynamic_cast<const Buffer*>(&other);
  return buffer != nullptr && buffer->whole_ == whole_ && offset_ < buffer->offset_ + buffer->size_ &&
         buffer->offset_ < offset_ + size_;
}

PinnedMemory::PinnedMemory(std::shared_ptr<const Queue> queue, std::size_t size)
    : queue_(std::move(queue)),
      memory_(
          create("allocate", cl().CreateBuffer, queue_->context(), CL_MEM_ALLOC_HOST_PTR, size, nullptr)) {
  cl_int status = CL_SUCCESS;
  data_ = cl().EnqueueMapBuffer(queue_->get(), memory_.get(), CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0, size, 0,
                                nullptr, nullptr, &status);
  check(status, "map memory");
}

// NOLINTNEXTLINE(bugprone-exception-escape): only the first use of the driver can throw.
PinnedMemory::~PinnedMemory() {
  cl().EnqueueUnmapMemObject(queue_->get(), memory_.get(), data_, 0, nullptr, nullptr);
}

Owned<cl_mem> try_sharing(const Queue& queue, std::span<std::byte> bytes, bool is_written) {
  // Mapping pages costs about as much as copying this many bytes, and drivers share only whole cache lines.
  constexpr std::size_t least_size = 1 << 16;
  constexpr std::size_t cache_line = 64;
  const Device& device = queue.device();
  if (!device.shares_host_memory || bytes.size() < least_size ||
      reinterpret_cast<std::uintptr_t>(bytes.data()) % cache_line != 0)
    return nullptr;
  const cl_mem_flags access = is_written ? CL_MEM_READ_WRITE : CL_MEM_READ_ONLY;
  // Mali's driver copies for the standard call.
  if (device.imports_host_memory)
    return try_importing(queue, access, import_host, bytes.data(), bytes.size());
  return Owned<cl_mem>(
      cl().CreateBuffer(queue.context(), access | CL_MEM_USE_HOST_PTR, bytes.size(), bytes.data(), nullptr));
}

void hand_back(const Device& device, cl_command_queue queue, cl_mem shared, std::size_t size) {
  // Arm's driver keeps imported memory consistent by itself, and refuses to map it.
  if (device.imports_host_memory) return;
  cl_int status = CL_SUCCESS;
  void* mapped =
      cl().EnqueueMapBuffer(queue, shared, CL_FALSE, CL_MAP_READ, 0, size, 0, nullptr, nullptr, &status);
  check(status, "map a result");
  check(cl().EnqueueUnmapMemObject(queue, shared, mapped, 0, nullptr, nullptr), "map a result");
}

Owned<cl_mem> try_importing_dma_buf(const Queue& queue, int descriptor, std::size_t size) {
  return queue.device().imports_dma_bufs
             ? try_importing(queue, CL_MEM_READ_WRITE, import_dma_buf, &descriptor, size)
             : nullptr;
}

}  // namespace ulna::opencl
