#include "compute/opencl/launch.h"

namespace sennit::opencl {

absl::Status Launch::Enqueue(cl_command_queue queue, Resolver resolve, cl_event* event) const {
  cl_kernel kernel = function->kernel.get();
  const std::scoped_lock lock(function->mutex);
  cl_uint count = 0;
  cl_int error = CL_SUCCESS;
  const auto append = [&](const void* value, size_t size) {
    if (error == CL_SUCCESS) error = clSetKernelArg(kernel, count++, size, value);
  };
  for (const Argument& argument : arguments) {
    if (const auto* bytes = std::get_if<Argument::Bytes>(&argument.content_)) {
      append(bytes->data(), bytes->size());
      continue;
    }
    Pointer pointer;
    if (const Operand* operand = argument.operand()) {
      pointer = resolve(*operand);
    } else if (const auto& weights = std::get<SharedBuffer>(argument.content_)) {
      pointer.buffer = weights->memory();
    }
    append(static_cast<const void*>(&pointer.buffer), sizeof(cl_mem));
    append(&pointer.first_byte, sizeof(cl_ulong));
  }
  if (error != CL_SUCCESS) {
    return Check(error, absl::StrFormat("set kernel argument %d", count - 1));
  }
  const std::array local = {group_size.x, group_size.y, group_size.z};
  const std::array global = {groups.x * local[0], groups.y * local[1], groups.z * local[2]};
  return Check(clEnqueueNDRangeKernel(queue, kernel, global.size(), nullptr, global.data(),
                                      local.data(), 0, nullptr, event),
               "launch a kernel");
}

}  // namespace sennit::opencl
