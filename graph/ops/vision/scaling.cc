#include "graph/ops/vision/families.h"

namespace sennit::vision {

void AddScalingSchemas(ops::Schemas& /*schemas*/) {}

}  // namespace sennit::vision
