#include "backends/opencl/device.h"

#include <algorithm>
#include <map>
#include <mutex>

#include "core/error.h"

namespace ulna::opencl {
namespace {

// From the vendors' extensions, and from OpenCL 3.0.
constexpr cl_device_info compute_capability_major = 0x4000;
constexpr cl_device_info nvidia_warp_size = 0x4003;
constexpr cl_device_info amd_wavefront_width = 0x4043;
constexpr cl_device_info preferred_group_multiple = 0x1067;

template <typename T>
T info(cl_device_id id, cl_device_info what) {
  return query<T>(cl().GetDeviceInfo, id, what);
}

bool has_extension(cl_device_id id, std::string_view name) {
  return text(" {} ", info<std::string>(id, CL_DEVICE_EXTENSIONS)).find(text(" {} ", name)) !=
         std::string::npos;
}

bool is_nvidia(cl_device_id id) { return has_extension(id, "cl_nv_device_attribute_query"); }

std::int64_t warp_size_of(cl_device_id id) {
  for (const cl_device_info what : {nvidia_warp_size, amd_wavefront_width, preferred_group_multiple}) {
    // The answers are 32 or 64 bits wide, and little-endian.
    std::uint64_t size = 0;
    if (cl().GetDeviceInfo(id, what, sizeof size, &size, nullptr) == CL_SUCCESS && size > 0 && size <= 128)
      return static_cast<std::int64_t>(size);
  }
  // A driver from before OpenCL 3.0 does not say. This is the width of recent Mali and Intel GPUs.
  return 16;
}

std::vector<ByteDot> byte_dots_of(cl_device_id id) {
  std::vector<ByteDot> dots;
  for (const auto& [extension, dot] :
       {std::pair("cl_arm_integer_dot_product_accumulate_int8", ByteDot::arm_accumulating),
        {"cl_arm_integer_dot_product_int8", ByteDot::arm},
        {"cl_qcom_dot_product8", ByteDot::qualcomm},
        {"cl_khr_integer_dot_product", ByteDot::khronos}}) {
    if (has_extension(id, extension)) dots.push_back(dot);
  }
  return dots;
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

}  // namespace

Device::Device(cl_device_id id)
    : id(id),
      name(info<std::string>(id, CL_DEVICE_NAME)),
      identity(text("{}, {}, driver {}", name, info<std::string>(id, CL_DEVICE_VERSION),
                    info<std::string>(id, CL_DRIVER_VERSION))),
      is_gpu((info<cl_device_type>(id, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_GPU) != 0),
      compute_units(info<cl_uint>(id, CL_DEVICE_MAX_COMPUTE_UNITS)),
      most_group_size(static_cast<std::int64_t>(info<std::size_t>(id, CL_DEVICE_MAX_WORK_GROUP_SIZE))),
      warp_size(warp_size_of(id)),
      local_bytes(static_cast<std::int64_t>(info<cl_ulong>(id, CL_DEVICE_LOCAL_MEM_SIZE))),
      has_fast_local_memory(info<cl_device_local_mem_type>(id, CL_DEVICE_LOCAL_MEM_TYPE) == CL_LOCAL),
      most_parameter_bytes(info<std::size_t>(id, CL_DEVICE_MAX_PARAMETER_SIZE)),
      most_buffer_bytes(info<cl_ulong>(id, CL_DEVICE_MAX_MEM_ALLOC_SIZE)),
      memory_bytes(info<cl_ulong>(id, CL_DEVICE_GLOBAL_MEM_SIZE)),
      has_half_arithmetic(has_extension(id, "cl_khr_fp16")),
      has_tensor_cores(has_extension(id, "cl_nv_compiler_options") && is_nvidia(id) &&
                       info<cl_uint>(id, compute_capability_major) >= 8),
      // NVIDIA's driver gives the limit of one group, and a unit that has tensor cores holds up to four times
      // that.
      unit_local_bytes(has_tensor_cores ? 4 * local_bytes : local_bytes),
      // Mali is the GPU without local memory of its own, and it has 64.
      most_registers(is_nvidia(id)                      ? 250
                     : is_gpu && !has_fast_local_memory ? 64
                                                        : 100),
      byte_dots(byte_dots_of(id)),
      shares_host_memory(info<cl_bool>(id, CL_DEVICE_HOST_UNIFIED_MEMORY) != 0),
      imports_host_memory(has_extension(id, "cl_arm_import_memory_host")),
      imports_dma_bufs(has_extension(id, "cl_arm_import_memory_dma_buf")),
      needs_flushes(!is_nvidia(id)) {}

std::vector<Device> list_devices() {
  // Not every loader is safe while it first looks for drivers.
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  std::vector<Device> devices;
  std::string failure;
  for (cl_platform_id platform : list_ids<cl_platform_id>(cl().GetPlatformIDs)) {
    for (cl_device_id id : list_ids<cl_device_id>(cl().GetDeviceIDs, platform, CL_DEVICE_TYPE_ALL)) {
      try {
        devices.emplace_back(id);
      } catch (const Error& error) {
        failure = text(" that works ({})", error.what());
      }
    }
  }
  if (devices.empty())
    fail(ErrorKind::device, "there is no OpenCL device{}; install your GPU's OpenCL driver", failure);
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

}  // namespace ulna::opencl
