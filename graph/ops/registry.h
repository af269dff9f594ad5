// The operators that Sennit knows.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "graph/core/operator.h"

namespace sennit::ops {

// Null if there is no such operator.
const OperatorSchema* FindSchema(std::string_view name);
// Sorted by name.
std::span<const OperatorSchema> AllSchemas();

// Each family of operators has a function that appends its schemas; registry.cc lists them.
using Schemas = std::vector<OperatorSchema>;

}  // namespace sennit::ops
