#include "graph/ops/vision/families.h"

namespace sennit::vision {

void AddWarpSchemas(ops::Schemas& /*schemas*/) {}

}  // namespace sennit::vision
