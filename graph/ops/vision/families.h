// The families of vision operators.
#pragma once

#include "graph/ops/registry.h"

namespace sennit::vision {

void AddColourSchemas(ops::Schemas& schemas);
void AddDecodeSchemas(ops::Schemas& schemas);
void AddEdgeSchemas(ops::Schemas& schemas);
void AddFeatureSchemas(ops::Schemas& schemas);
void AddFilterSchemas(ops::Schemas& schemas);
void AddPixelSchemas(ops::Schemas& schemas);
void AddScalingSchemas(ops::Schemas& schemas);
void AddStatisticsSchemas(ops::Schemas& schemas);
void AddWarpSchemas(ops::Schemas& schemas);

inline void AddSchemas(ops::Schemas& schemas) {
  for (const auto add :
       {AddColourSchemas, AddDecodeSchemas, AddEdgeSchemas, AddFeatureSchemas, AddFilterSchemas,
        AddPixelSchemas, AddScalingSchemas, AddStatisticsSchemas, AddWarpSchemas}) {
    add(schemas);
  }
}

}  // namespace sennit::vision
