#include "graph/ops/vision/families.h"

namespace sennit::vision {

void AddFeatureSchemas(ops::Schemas& /*schemas*/) {}

}  // namespace sennit::vision
