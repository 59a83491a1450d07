// An OpenCL library that forwards to the real one, and pretends to what no driver at hand offers.
//
// ULNA_TEST_DRIVER holds words for what it pretends: gpu, import, broken, starved, exhausted, no_compiler, or
// one of `dots` below. ULNA_TEST_DRIVER_LOG names a file that gets a line for each call that tests count.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl_ext.h>
#include <dlfcn.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <fstream>
#include <string>

namespace {

template <typename Function>
Function* real(Function* /*own*/, const char* name) {
  static void* const library = dlopen("libOpenCL.so.1", RTLD_NOW);
  return reinterpret_cast<Function*>(dlsym(library, name));
}
#define REAL(name) real(name, #name)

std::string pretence() {
  const char* words = std::getenv("ULNA_TEST_DRIVER");
  return " " + std::string(words != nullptr ? words : "") + " ";
}

bool pretends(const std::string& word) { return pretence().find(" " + word + " ") != std::string::npos; }

void note(const std::string& line) {
  if (const char* path = std::getenv("ULNA_TEST_DRIVER_LOG"))
    std::ofstream(path, std::ios::app) << line + "\n";
}

struct Dot {
  const char* word;
  const char* extension;
  /// The built-in function, as the extension defines it.
  const char* definition;
};

constexpr std::array dots{
    Dot{"arm_acc", "cl_arm_integer_dot_product_accumulate_int8",
        "arm_dot_acc(a, b, sum) (SUM_OF_PRODUCTS(a, b) + (sum))"},
    Dot{"arm", "cl_arm_integer_dot_product_int8", "arm_dot(a, b) SUM_OF_PRODUCTS(a, b)"},
    Dot{"qualcomm", "cl_qcom_dot_product8",
        "qcom_dot8_acc(a, b, sum) add_sat(SUM_OF_PRODUCTS(as_char4(a), as_uchar4(b)), sum)"},
    Dot{"khronos", "cl_khr_integer_dot_product",
        "dot_4x8packed_ss_int(a, b) SUM_OF_PRODUCTS(as_char4(a), as_char4(b))"},
    Dot{"wrong_sign", "cl_qcom_dot_product8",
        "qcom_dot8_acc(a, b, sum) (SUM_OF_PRODUCTS(as_uchar4(a), as_uchar4(b)) + (sum))"},
};

std::string extensions() {
  std::string added = pretends("import")
                          ? " cl_arm_import_memory cl_arm_import_memory_host cl_arm_import_memory_dma_buf"
                          : "";
  for (const Dot& dot : dots) {
    if (pretends(dot.word)) added.append(" ").append(dot.extension);
  }
  return added;
}

cl_int answer(const void* value, std::size_t size, std::size_t room, void* target, std::size_t* size_out) {
  if (target != nullptr && room < size) return CL_INVALID_VALUE;
  if (target != nullptr) std::memcpy(target, value, size);
  if (size_out != nullptr) *size_out = size;
  return CL_SUCCESS;
}

/// With `broken`, the first platform cannot list its devices, and the second lists one that answers nothing.
std::array<char, 3> impostors;
template <typename Handle>
Handle impostor(std::size_t index) {
  return reinterpret_cast<Handle>(&impostors.at(index));
}

cl_mem import_memory(cl_context context, cl_mem_flags flags, const cl_import_properties_arm* properties,
                     void* memory, std::size_t size, cl_int* status) {
  const bool is_dma_buf = properties[0] == CL_IMPORT_TYPE_ARM && properties[1] == CL_IMPORT_TYPE_DMA_BUF_ARM;
  note(is_dma_buf ? "import dma-buf" : "import host");
  if (is_dma_buf)
    memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, *static_cast<int*>(memory), 0);
  return memory == MAP_FAILED
             ? nullptr
             : REAL(clCreateBuffer)(context, flags | CL_MEM_USE_HOST_PTR, size, memory, status);
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

cl_int clGetPlatformIDs(cl_uint room, cl_platform_id* platforms, cl_uint* count) {
  if (!pretends("broken")) return REAL(clGetPlatformIDs)(room, platforms, count);
  if (platforms != nullptr)
    std::ranges::copy(std::array{impostor<cl_platform_id>(0), impostor<cl_platform_id>(1)}, platforms);
  const cl_int status = platforms != nullptr ? REAL(clGetPlatformIDs)(room - 2, platforms + 2, count)
                                             : REAL(clGetPlatformIDs)(0, nullptr, count);
  if (count != nullptr) *count += 2;
  return status;
}

cl_int clGetDeviceIDs(cl_platform_id platform, cl_device_type type, cl_uint room, cl_device_id* devices,
                      cl_uint* count) {
  if (platform != impostor<cl_platform_id>(0) && platform != impostor<cl_platform_id>(1))
    return REAL(clGetDeviceIDs)(platform, pretends("gpu") ? CL_DEVICE_TYPE_ALL : type, room, devices, count);
  if (count != nullptr) *count = 1;
  if (devices == nullptr) return CL_SUCCESS;
  *devices = impostor<cl_device_id>(2);
  return platform == impostor<cl_platform_id>(0) ? CL_OUT_OF_HOST_MEMORY : CL_SUCCESS;
}

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info what, std::size_t room, void* target,
                       std::size_t* size) {
  if (device == impostor<cl_device_id>(2)) return CL_INVALID_DEVICE;
  if (what == CL_DEVICE_TYPE && pretends("gpu")) {
    const cl_device_type type = CL_DEVICE_TYPE_GPU;
    return answer(&type, sizeof type, room, target, size);
  }
  if (what != CL_DEVICE_EXTENSIONS && what != CL_DEVICE_NAME)
    return REAL(clGetDeviceInfo)(device, what, room, target, size);
  std::array<char, 4096> own{};
  REAL(clGetDeviceInfo)(device, what, own.size(), own.data(), nullptr);
  const std::string changed = what == CL_DEVICE_NAME ? "Test driver" + pretence() : own.data() + extensions();
  return answer(changed.c_str(), changed.size() + 1, room, target, size);
}

cl_program clCreateProgramWithSource(cl_context context, cl_uint /*count*/, const char** sources,
                                     const std::size_t* /*lengths*/, cl_int* status) {
  if (pretends("no_compiler")) {
    *status = CL_COMPILER_NOT_AVAILABLE;
    return nullptr;
  }
  std::string source =
      "#define SUM_OF_PRODUCTS(a, b) ((a).x * (b).x + (a).y * (b).y + (a).z * (b).z + (a).w * (b).w)\n";
  for (const Dot& dot : dots) {
    if (pretends(dot.word)) source.append("#define ").append(dot.definition).append("\n");
  }
  source += sources[0];
  if (source.find("#define BYTE_DOTS 1") != std::string::npos) note("byte dots");
  const char* whole = source.c_str();
  return REAL(clCreateProgramWithSource)(context, 1, &whole, nullptr, status);
}

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint axes,
                              const std::size_t* offset, const std::size_t* items, const std::size_t* group,
                              cl_uint waits, const cl_event* wait_list, cl_event* event) {
  if (pretends("exhausted") || (pretends("starved") && *group > 16)) {
    note("refused");
    return CL_OUT_OF_RESOURCES;
  }
  return REAL(clEnqueueNDRangeKernel)(queue, kernel, axes, offset, items, group, waits, wait_list, event);
}

cl_int clEnqueueWriteBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, std::size_t offset,
                            std::size_t size, const void* from, cl_uint waits, const cl_event* wait_list,
                            cl_event* event) {
  note("write " + std::to_string(size));
  return REAL(clEnqueueWriteBuffer)(queue, buffer, blocks, offset, size, from, waits, wait_list, event);
}

cl_int clEnqueueReadBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, std::size_t offset,
                           std::size_t size, void* to, cl_uint waits, const cl_event* wait_list,
                           cl_event* event) {
  note("read " + std::to_string(size));
  return REAL(clEnqueueReadBuffer)(queue, buffer, blocks, offset, size, to, waits, wait_list, event);
}

cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, std::size_t size, void* memory,
                      cl_int* status) {
  if (memory != nullptr) note("use host");
  return REAL(clCreateBuffer)(context, flags, size, memory, status);
}

cl_int clFlush(cl_command_queue queue) {
  note("flush");
  return REAL(clFlush)(queue);
}

void* clGetExtensionFunctionAddressForPlatform(cl_platform_id /*platform*/, const char* name) {
  return pretends("import") && std::string(name) == "clImportMemoryARM"
             ? reinterpret_cast<void*>(import_memory)
             : nullptr;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
