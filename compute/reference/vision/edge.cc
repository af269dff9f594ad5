#include "compute/reference/vision/families.h"

namespace sennit::reference {

void AddVisionEdge(Implementations& /*implementations*/) {}

}  // namespace sennit::reference
