// The OpenCL 1.2 calls that Ulna makes. The library is opened at run time, so that Ulna loads without it.
#pragma once

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace ulna::opencl {

// clang-format off
#define ULNA_OPENCL_CALLS(X)                                                                                \
  X(BuildProgram) X(CreateBuffer) X(CreateCommandQueue) X(CreateContext) X(CreateKernel)                    \
  X(CreateProgramWithBinary) X(CreateProgramWithSource) X(EnqueueNDRangeKernel) X(EnqueueReadBuffer)        \
  X(EnqueueWriteBuffer) X(Finish) X(GetCommandQueueInfo) X(GetDeviceIDs) X(GetDeviceInfo)                   \
  X(GetEventProfilingInfo) X(GetKernelWorkGroupInfo) X(GetMemObjectInfo) X(GetPlatformIDs)                  \
  X(GetProgramBuildInfo) X(GetProgramInfo) X(ReleaseCommandQueue) X(ReleaseContext) X(ReleaseEvent)         \
  X(ReleaseKernel) X(ReleaseMemObject) X(ReleaseProgram) X(RetainCommandQueue) X(RetainContext)             \
  X(RetainMemObject) X(SetKernelArg) X(Flush) X(EnqueueMapBuffer) X(EnqueueUnmapMemObject)                  \
  X(GetExtensionFunctionAddressForPlatform)
// clang-format on

struct Api {
#define ULNA_DECLARE_CALL(name) decltype(&cl##name) name;  // NOLINT(bugprone-macro-parentheses)
  ULNA_OPENCL_CALLS(ULNA_DECLARE_CALL)
#undef ULNA_DECLARE_CALL
};

/// The library that ULNA_OPENCL_LIBRARY names, or else the first of the usual ones that has a GPU, or else
/// the first. Throws a `device` error if there is none.
const Api& cl();

/// Throws a `device` error unless `status` is success. `action` follows "cannot".
void check(cl_int status, std::string_view action);

struct Release {
  void operator()(cl_context context) const { cl().ReleaseContext(context); }
  void operator()(cl_command_queue queue) const { cl().ReleaseCommandQueue(queue); }
  void operator()(cl_mem memory) const { cl().ReleaseMemObject(memory); }
  void operator()(cl_program program) const { cl().ReleaseProgram(program); }
  void operator()(cl_kernel kernel) const { cl().ReleaseKernel(kernel); }
  void operator()(cl_event event) const { cl().ReleaseEvent(event); }
};

template <typename Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Release>;

/// Calls one of the functions that return a handle and put their status last.
template <typename Function, typename... Arguments>
auto create(std::string_view action, Function function, Arguments... arguments) {
  cl_int status = CL_SUCCESS;
  const auto handle = function(arguments..., &status);
  check(status, action);
  return Owned<std::remove_const_t<decltype(handle)>>(handle);
}

/// Calls one of the Get...Info functions, for a value of a fixed size or for text.
template <typename T, typename Function, typename... Arguments>
T query(Function function, Arguments... arguments) {
  T value{};
  if constexpr (std::is_same_v<T, std::string>) {
    std::size_t size = 0;
    check(function(arguments..., 0, nullptr, &size), "query the driver");
    value.resize(size);
    check(function(arguments..., size, value.data(), nullptr), "query the driver");
    value.erase(value.find_last_not_of(std::string_view(" \n\0", 3)) + 1);
  } else {
    // T may be a handle.
    // NOLINTNEXTLINE(bugprone-sizeof-expression,bugprone-multi-level-implicit-pointer-conversion)
    check(function(arguments..., sizeof value, &value, nullptr), "query the driver");
  }
  return value;
}

/// Calls one of the Get...IDs functions. A failure counts as an empty list, which is how they report one.
template <typename Id>
std::vector<Id> list_ids(auto function, auto... arguments) {
  cl_uint count = 0;
  if (function(arguments..., 0, nullptr, &count) != CL_SUCCESS || count == 0) return {};
  std::vector<Id> ids(count);
  return function(arguments..., count, ids.data(), nullptr) == CL_SUCCESS ? ids : std::vector<Id>();
}

}  // namespace ulna::opencl
