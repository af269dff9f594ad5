#include "compute/reference/vision/families.h"

namespace sennit::reference {

void AddVisionFilter(Implementations& /*implementations*/) {}

}  // namespace sennit::reference
