#include "compute/reference/vision/families.h"

namespace sennit::reference {

void AddVisionStatistics(Implementations& /*implementations*/) {}

}  // namespace sennit::reference
