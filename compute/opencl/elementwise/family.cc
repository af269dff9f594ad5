#include "compute/opencl/families.h"

namespace sennit::opencl {

const Family kElementwiseFamily = {[](const Graph&, const Node&) { return false; },
                                   [](const KernelRequest&, const DeviceInfo&, Candidates&) {}};

}  // namespace sennit::opencl
