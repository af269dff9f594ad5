// OpenCL 1.2's C interface, with owning handles and errors as statuses.
#pragma once

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <memory>
#include <string_view>
#include <type_traits>

#include "graph/core/status.h"

namespace sennit::opencl {

struct Release {
  void operator()(cl_context context) const { clReleaseContext(context); }
  void operator()(cl_command_queue queue) const { clReleaseCommandQueue(queue); }
  void operator()(cl_mem memory) const { clReleaseMemObject(memory); }
  void operator()(cl_program program) const { clReleaseProgram(program); }
  void operator()(cl_kernel kernel) const { clReleaseKernel(kernel); }
  void operator()(cl_event event) const { clReleaseEvent(event); }
};

template <typename Object>
using Handle = std::unique_ptr<std::remove_pointer_t<Object>, Release>;

// "cannot <action>: <the error's name>". A lack of memory is RESOURCE_EXHAUSTED. The errors by
// which drivers report a lost device are DATA_LOSS, and all others INTERNAL.
absl::Status Check(cl_int error, std::string_view action);

// Calls one of the clCreate functions, whose last parameter takes the error.
template <typename Object, typename... Parameters, typename... Arguments>
absl::StatusOr<Handle<Object>> Make(std::string_view action, Object (*create)(Parameters...),
                                    Arguments... arguments) {
  cl_int error = CL_SUCCESS;
  Handle<Object> object(create(arguments..., &error));
  SENNIT_RETURN_IF_ERROR(Check(error, action));
  return object;
}

// The answer of one of the clGet...Info functions, given its parameters before the size. It is
// empty or zero if the call fails.
template <typename Value, typename Getter, typename... Arguments>
Value Query(Getter get, Arguments... arguments) {
  Value value{};
  if constexpr (std::is_same_v<Value, std::string>) {
    size_t size = 0;
    get(arguments..., 0, nullptr, &size);
    value.resize(size);
    get(arguments..., size, value.data(), nullptr);
    value.erase(value.find_last_not_of(std::string_view(" \n\0", 3)) + 1);
  } else {
    get(arguments..., sizeof(value), &value, nullptr);
  }
  return value;
}

}  // namespace sennit::opencl
