#include "graph/ops/vision/families.h"

namespace sennit::vision {

void AddEdgeSchemas(ops::Schemas& /*schemas*/) {}

}  // namespace sennit::vision
