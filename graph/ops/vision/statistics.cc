#include "graph/ops/vision/families.h"

namespace sennit::vision {

void AddStatisticsSchemas(ops::Schemas& /*schemas*/) {}

}  // namespace sennit::vision
