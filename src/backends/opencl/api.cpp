#include "backends/opencl/api.h"

#include <dlfcn.h>

#include "core/error.h"

namespace ulna::opencl {
namespace {

Api load_api() {
  void* library = dlopen("libOpenCL.so.1", RTLD_NOW);
  // Some boards' drivers come without the loader, under the plain name.
  if (library == nullptr) library = dlopen("libOpenCL.so", RTLD_NOW);
  if (library == nullptr)
    fail(ErrorKind::device, "there is no libOpenCL.so.1; install your GPU's OpenCL driver");
  Api api{};
#define ULNA_LOAD_CALL(name)                                                   \
  api.name = reinterpret_cast<decltype(api.name)>(dlsym(library, "cl" #name)); \
  if (api.name == nullptr) fail(ErrorKind::device, "the OpenCL library has no cl" #name);
  ULNA_OPENCL_CALLS(ULNA_LOAD_CALL)
#undef ULNA_LOAD_CALL
  return api;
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
