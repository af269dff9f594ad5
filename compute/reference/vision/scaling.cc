#include "compute/reference/vision/families.h"

namespace sennit::reference {

void AddVisionScaling(Implementations& /*implementations*/) {}

}  // namespace sennit::reference
