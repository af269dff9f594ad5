#include "graph/ops/vision/families.h"

namespace sennit::vision {

void AddFilterSchemas(ops::Schemas& /*schemas*/) {}

}  // namespace sennit::vision
