#include "backends/opencl/api.h"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <optional>

#include "core/error.h"

namespace ulna::opencl {
namespace {

/// The loader comes first. Mali's drivers come without one, and hold OpenCL in the library of OpenGL ES.
constexpr std::array usual_libraries{"libOpenCL.so.1", "libOpenCL.so", "libmali.so",
                                     "libmali.so.1",   "libmali.so.0", "libGLES_mali.so"};

Api open_library(const char* name) {
  void* library = dlopen(name, RTLD_NOW);
  if (library == nullptr) fail(ErrorKind::device, "cannot open the OpenCL library: {}", dlerror());
  Api api{};
#define ULNA_LOAD_CALL(call)                                                   \
  api.call = reinterpret_cast<decltype(api.call)>(dlsym(library, "cl" #call)); \
  if (api.call == nullptr) fail(ErrorKind::device, "{} has no cl" #call, name);
  ULNA_OPENCL_CALLS(ULNA_LOAD_CALL)
#undef ULNA_LOAD_CALL
  return api;
}

bool has_device(const Api& api, cl_device_type type) {
  return std::ranges::any_of(list_ids<cl_platform_id>(api.GetPlatformIDs), [&](cl_platform_id platform) {
    return !list_ids<cl_device_id>(api.GetDeviceIDs, platform, type).empty();
  });
}

Api load_api() {
  if (const char* named = secure_getenv("ULNA_OPENCL_LIBRARY"); named != nullptr && *named != '\0')
    return open_library(named);
  std::optional<Api> first;
  for (const char* name : usual_libraries) {
    try {
      const Api api = open_library(name);
      if (has_device(api, CL_DEVICE_TYPE_GPU)) return api;
      if (!first || !has_device(*first, CL_DEVICE_TYPE_ALL)) first = api;
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): most of the names exist on no one machine.
    }
  }
  if (!first) {
    fail(ErrorKind::device,
         "there is no libOpenCL.so.1; install your GPU's OpenCL driver, or name it in ULNA_OPENCL_LIBRARY");
  }
  return *first;
}

}  // namespace

const Api& cl() {
  static const Api api = load_api();
  return api;
}

void check(cl_int status, std::string_view action) {
  if (status == CL_SUCCESS) return;
  const bool is_memory = status == CL_MEM_OBJECT_ALLOCATION_FAILURE || status == CL_INVALID_BUFFER_SIZE;
  fail(ErrorKind::device, "cannot {}: {}OpenCL error {}", action,
       is_memory ? "too little device memory, " : "", status);
}

}  // namespace ulna::opencl
