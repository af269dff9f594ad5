// Preloaded in front of the OpenCL loader, it makes every device a discrete GPU, which misbehaves
// while certain files exist in the folder $OPENCL_SHIM_SWITCHES. test_opencl.py is the other end.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>
#include <string>

#define REAL(name) reinterpret_cast<decltype(&(name))>(dlsym(RTLD_NEXT, #name))

namespace {

std::string SwitchPath(const std::string& name) {
  const char* folder = std::getenv("OPENCL_SHIM_SWITCHES");
  if (folder == nullptr) std::abort();
  return folder + ("/" + name);
}

bool IsOn(const std::string& name) { return access(SwitchPath(name).c_str(), F_OK) == 0; }

void WaitWhileHeld() {
  if (!IsOn("hold")) return;
  close(creat(SwitchPath("held-" + std::to_string(gettid())).c_str(), 0600));
  while (IsOn("hold")) usleep(1000);
}

}  // namespace

cl_int clGetPlatformIDs(cl_uint num_entries, cl_platform_id* platforms, cl_uint* num_platforms) {
  if (IsOn("crash_on_listing")) std::abort();
  if (IsOn("gone")) return CL_INVALID_VALUE;
  return REAL(clGetPlatformIDs)(num_entries, platforms, num_platforms);
}

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info param_name, size_t param_value_size,
                       void* param_value, size_t* param_value_size_ret) {
  const cl_int error = REAL(clGetDeviceInfo)(device, param_name, param_value_size, param_value,
                                             param_value_size_ret);
  if (error != CL_SUCCESS || param_value == nullptr) return error;
  if (param_name == CL_DEVICE_TYPE) *static_cast<cl_device_type*>(param_value) = CL_DEVICE_TYPE_GPU;
  if (param_name == CL_DEVICE_HOST_UNIFIED_MEMORY) *static_cast<cl_bool*>(param_value) = CL_FALSE;
  if (param_name == CL_DEVICE_GLOBAL_MEM_SIZE && IsOn("one_mebibyte")) {
    *static_cast<cl_ulong*>(param_value) = 1 << 20;
  }
  return error;
}

cl_command_queue clCreateCommandQueue(cl_context context, cl_device_id device,
                                      cl_command_queue_properties properties, cl_int* errcode_ret) {
  if (!IsOn("busy")) return REAL(clCreateCommandQueue)(context, device, properties, errcode_ret);
  *errcode_ret = CL_DEVICE_NOT_AVAILABLE;
  return nullptr;
}

cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t size, void* host_ptr,
                      cl_int* errcode_ret) {
  if (!IsOn("full")) return REAL(clCreateBuffer)(context, flags, size, host_ptr, errcode_ret);
  *errcode_ret = CL_MEM_OBJECT_ALLOCATION_FAILURE;
  return nullptr;
}

cl_int clEnqueueNDRangeKernel(cl_command_queue command_queue, cl_kernel kernel, cl_uint work_dim,
                              const size_t* global_work_offset, const size_t* global_work_size,
                              const size_t* local_work_size, cl_uint num_events_in_wait_list,
                              const cl_event* event_wait_list, cl_event* event) {
  if (IsOn("crash")) std::abort();
  while (IsOn("hang")) usleep(1000);
  return REAL(clEnqueueNDRangeKernel)(command_queue, kernel, work_dim, global_work_offset,
                                      global_work_size, local_work_size, num_events_in_wait_list,
                                      event_wait_list, event);
}

cl_int clFinish(cl_command_queue command_queue) {
  WaitWhileHeld();
  const cl_int error = REAL(clFinish)(command_queue);
  return IsOn("lost") || IsOn("gone") ? CL_OUT_OF_RESOURCES : error;
}
