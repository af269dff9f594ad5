#include "compute/opencl/vision/families.h"

namespace sennit::opencl {

const Family kFilterFamily = {[](const Graph&, const Node&) { return false; },
                              [](const KernelRequest&, const DeviceInfo&, Candidates&) {}};

}  // namespace sennit::opencl
