// `oclgrind --uninitialized` gives a new buffer the records of a freed one that had its address,
// and takes all past the old end for uninitialised. So under that check no buffer is freed.
#include <dlfcn.h>

#include <cstdlib>

#include "compute/opencl/runtime/api.h"

// NOLINTNEXTLINE(readability-identifier-naming): it stands in for the driver's function.
cl_int clReleaseMemObject(cl_mem memobj) {
  static const bool kKeeps = std::getenv("OCLGRIND_UNINITIALIZED") != nullptr;
  static const auto kRelease =
      reinterpret_cast<decltype(&clReleaseMemObject)>(dlsym(RTLD_NEXT, "clReleaseMemObject"));
  return kKeeps ? CL_SUCCESS : kRelease(memobj);
}
