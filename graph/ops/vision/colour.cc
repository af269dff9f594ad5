#include "graph/ops/vision/families.h"

namespace sennit::vision {

void AddColourSchemas(ops::Schemas& /*schemas*/) {}

}  // namespace sennit::vision
