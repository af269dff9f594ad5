#include "compute/opencl/launch.h"

namespace sennit::opencl {

absl::Status Launch::Enqueue(cl_command_queue queue, Resolver resolve, cl_event* event) const {
  cl_kernel kernel = function->kernel.get();
  const std::scoped_lock lock(function->mutex);
  for (cl_uint i = 0; i < arguments.size(); ++i) {
    const auto& content = arguments[i].content_;
    cl_int error = CL_SUCCESS;
    if (const auto* bytes = std::get_if<Argument::Bytes>(&content)) {
      error = clSetKernelArg(kernel, i, bytes->size(), bytes->data());
    } else {
      cl_mem memory = nullptr;
      if (const Operand* operand = arguments[i].operand()) {
        SENNIT_ASSIGN_OR_RETURN(memory, resolve(*operand));
      } else if (const auto& weights = std::get<SharedBuffer>(content)) {
        memory = weights->memory();
      }
      error = clSetKernelArg(kernel, i, sizeof(cl_mem), static_cast<const void*>(&memory));
    }
    if (error != CL_SUCCESS) return Check(error, absl::StrFormat("set kernel argument %d", i));
  }
  const std::array local = {group_size.x, group_size.y, group_size.z};
  const std::array global = {groups.x * local[0], groups.y * local[1], groups.z * local[2]};
  return Check(clEnqueueNDRangeKernel(queue, kernel, global.size(), nullptr, global.data(),
                                      local.data(), 0, nullptr, event),
               "launch a kernel");
}

}  // namespace sennit::opencl
