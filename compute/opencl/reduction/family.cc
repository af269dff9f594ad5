#include "compute/opencl/families.h"

namespace sennit::opencl {

const Family kReductionFamily = {[](const Graph&, const Node&) { return false; },
                                 [](const KernelRequest&, const DeviceInfo&, Candidates&) {}};

}  // namespace sennit::opencl
