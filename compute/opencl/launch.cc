#include "compute/opencl/launch.h"

namespace sennit::opencl {

absl::Status Launch::Enqueue(cl_command_queue queue, Resolver resolve, cl_event* event) const {
  absl::InlinedVector<cl_mem, 32> memories(arguments.size());
  uint64_t nulls = 0;
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (const Operand* operand = arguments[i].operand()) {
      SENNIT_ASSIGN_OR_RETURN(memories[i], resolve(*operand));
    } else if (const auto* weights = std::get_if<SharedBuffer>(&arguments[i].content_)) {
      if (*weights) memories[i] = (*weights)->memory();
    } else {
      continue;
    }
    // No kernel has nearly 64 pointers.
    nulls = nulls << 1 | (memories[i] == nullptr ? 1 : 0);
  }

  const std::scoped_lock lock(function->mutex);
  SENNIT_ASSIGN_OR_RETURN(cl_kernel kernel, function->KernelFor(nulls));
  for (cl_uint i = 0; i < arguments.size(); ++i) {
    const auto* bytes = std::get_if<Argument::Bytes>(&arguments[i].content_);
    const cl_int error = bytes != nullptr ? clSetKernelArg(kernel, i, bytes->size(), bytes->data())
                                          : clSetKernelArg(kernel, i, sizeof(cl_mem),
                                                           static_cast<const void*>(&memories[i]));
    if (error != CL_SUCCESS) return Check(error, absl::StrFormat("set kernel argument %d", i));
  }
  const std::array local = {group_size.x, group_size.y, group_size.z};
  const std::array global = {groups.x * local[0], groups.y * local[1], groups.z * local[2]};
  return Check(clEnqueueNDRangeKernel(queue, kernel, global.size(), nullptr, global.data(),
                                      local.data(), 0, nullptr, event),
               "launch a kernel");
}

}  // namespace sennit::opencl
