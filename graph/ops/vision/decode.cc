#include "graph/ops/vision/families.h"

namespace sennit::vision {

void AddDecodeSchemas(ops::Schemas& /*schemas*/) {}

}  // namespace sennit::vision
