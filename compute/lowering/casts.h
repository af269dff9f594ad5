// Changes of element type, for lowerings that move a graph between precisions.
#pragma once

#include "graph/passes/rewriter.h"

namespace sennit {

ValueId AddCast(Rewriter& rewriter, ValueId value, DataType type);

// `value` in `type`: a converted constant if it is a constant, and otherwise a Cast.
ValueId AddConverted(Rewriter& rewriter, ValueId value, DataType type);

}  // namespace sennit
