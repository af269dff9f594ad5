#include "compute/reference/vision/families.h"

namespace sennit::reference {

void AddVisionWarp(Implementations& /*implementations*/) {}

}  // namespace sennit::reference
