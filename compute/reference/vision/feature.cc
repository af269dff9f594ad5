#include "compute/reference/vision/families.h"

namespace sennit::reference {

void AddVisionFeature(Implementations& /*implementations*/) {}

}  // namespace sennit::reference
