#include "graph/ops/vision/families.h"

namespace sennit::vision {

void AddPixelSchemas(ops::Schemas& /*schemas*/) {}

}  // namespace sennit::vision
