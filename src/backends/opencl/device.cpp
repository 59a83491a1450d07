#include "backends/opencl/device.h"

#include <map>

#include <algorithm>
#include <mutex>
#include "core/error.h"

namespace ulna::opencl {
namespace {

/// From cl_nv_device_attribute_query.
constexpr cl_device_info compute_capability_major = 0x4000;

template <typename T>
T info(cl_device_id id, cl_device_info what) {
  return query<T>(cl().GetDeviceInfo, id, what);
}

bool has_extension(cl_device_id id, std::string_view name) {
  return text(" {} ", info<std::string>(id, CL_DEVICE_EXTENSIONS)).find(text(" {} ", name)) !=
         std::string::npos;
}

/// Calls one of the Get...IDs functions. They report an empty list as a failure.
template <typename Id>
std::vector<Id> list_ids(auto function, auto... arguments) {
  cl_uint count = 0;
  if (function(arguments..., 0, nullptr, &count) != CL_SUCCESS || count == 0) return {};
  std::vector<Id> ids(count);
  check(function(arguments..., count, ids.data(), nullptr), "list the devices");
  return ids;
}

Owned<cl_context> retained(cl_context context) {
  check(cl().RetainContext(context), "use the context");
  return Owned<cl_context>(context);
}

/// Making a context can take a second, so one is kept until the process ends.
cl_context shared_context(cl_device_id id) {
  static std::mutex mutex;
  static std::map<cl_device_id, cl_context> contexts;
  const std::scoped_lock lock(mutex);
  cl_context& context = contexts[id];
  if (context == nullptr)
    context = create("open the device", cl().CreateContext, nullptr, 1, &id, nullptr, nullptr).release();
  return context;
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

Device::Device(cl_device_id id)
    : id(id),
      name(info<std::string>(id, CL_DEVICE_NAME)),
      identity(text("{}, {}, driver {}", name, info<std::string>(id, CL_DEVICE_VERSION),
                    info<std::string>(id, CL_DRIVER_VERSION))),
      is_gpu((info<cl_device_type>(id, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_GPU) != 0),
      compute_units(info<cl_uint>(id, CL_DEVICE_MAX_COMPUTE_UNITS)),
      most_group_size(static_cast<std::int64_t>(info<std::size_t>(id, CL_DEVICE_MAX_WORK_GROUP_SIZE))),
      local_bytes(static_cast<std::int64_t>(info<cl_ulong>(id, CL_DEVICE_LOCAL_MEM_SIZE))),
      has_fast_local_memory(info<cl_device_local_mem_type>(id, CL_DEVICE_LOCAL_MEM_TYPE) == CL_LOCAL),
      most_parameter_bytes(info<std::size_t>(id, CL_DEVICE_MAX_PARAMETER_SIZE)),
      most_buffer_bytes(info<cl_ulong>(id, CL_DEVICE_MAX_MEM_ALLOC_SIZE)),
      memory_bytes(info<cl_ulong>(id, CL_DEVICE_GLOBAL_MEM_SIZE)),
      has_half_arithmetic(has_extension(id, "cl_khr_fp16")),
      has_tensor_cores(has_extension(id, "cl_nv_compiler_options") &&
                       has_extension(id, "cl_nv_device_attribute_query") &&
                       info<cl_uint>(id, compute_capability_major) >= 8) {}

std::vector<Device> list_devices() {
  // Not every loader is safe while it first looks for drivers.
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  std::vector<Device> devices;
  for (cl_platform_id platform : list_ids<cl_platform_id>(cl().GetPlatformIDs)) {
    for (cl_device_id id : list_ids<cl_device_id>(cl().GetDeviceIDs, platform, CL_DEVICE_TYPE_ALL))
      devices.emplace_back(id);
  }
  if (devices.empty()) fail(ErrorKind::device, "there is no OpenCL device; install your GPU's OpenCL driver");
  std::ranges::stable_partition(devices, &Device::is_gpu);
  return devices;
}

Queue::Queue(const Device& device)
    : device_(device),
      context_(retained(shared_context(device.id))),
      queue_(create("make a queue", cl().CreateCommandQueue, context(), device.id, 0)) {}

Queue::Queue(cl_command_queue queue)
    : device_(query<cl_device_id>(cl().GetCommandQueueInfo, queue, CL_QUEUE_DEVICE)),
      context_(retained(query<cl_context>(cl().GetCommandQueueInfo, queue, CL_QUEUE_CONTEXT))) {
  const auto properties =
      query<cl_command_queue_properties>(cl().GetCommandQueueInfo, queue, CL_QUEUE_PROPERTIES);
  require_argument((properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) == 0,
                   "the OpenCL queue must be in-order");
  check(cl().RetainCommandQueue(queue), "use the queue");
  queue_.reset(queue);
}

Owned<cl_command_queue> Queue::make_timed() const {
  return create("make a queue", cl().CreateCommandQueue, context(), device_.id, CL_QUEUE_PROFILING_ENABLE);
}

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
  memory_.reset(memory);
}

void Buffer::read(std::span<std::byte> to) const {
  if (to.empty()) return;
  check(cl().EnqueueReadBuffer(queue_->get(), get(), CL_TRUE, 0, to.size(), to.data(), 0, nullptr, nullptr),
        "read from the device");
}

void Buffer::write(std::span<const std::byte> from) const {
  if (from.empty()) return;
  check(cl().EnqueueWriteBuffer(queue_->get(), get(), CL_TRUE, 0, from.size(), from.data(), 0, nullptr,
                                nullptr),
        "write to the device");
  // A blocking write only promises that `from` is free again. Other queues must see the bytes too.
  check(cl().Finish(queue_->get()), "write to the device");
}

bool Buffer::overlaps(const DeviceMemory& other) const {
  const auto* buffer = dynamic_cast<const Buffer*>(&other);
  return buffer != nullptr && buffer->whole_ == whole_ && offset_ < buffer->offset_ + buffer->size_ &&
         buffer->offset_ < offset_ + size_;
}

}  // namespace ulna::opencl
