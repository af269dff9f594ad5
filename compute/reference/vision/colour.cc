#include "compute/reference/vision/families.h"

namespace sennit::reference {

void AddVisionColour(Implementations& /*implementations*/) {}

}  // namespace sennit::reference
