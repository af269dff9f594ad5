#include "compute/reference/vision/families.h"

namespace sennit::reference {

void AddVisionPixel(Implementations& /*implementations*/) {}

}  // namespace sennit::reference
