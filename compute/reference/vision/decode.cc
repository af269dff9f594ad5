#include "compute/reference/vision/families.h"

namespace sennit::reference {

void AddVisionDecode(Implementations& /*implementations*/) {}

}  // namespace sennit::reference
