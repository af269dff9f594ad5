// The families of operators that make up the registry.
#pragma once

#include "graph/ops/registry.h"

namespace sennit::ops {

void AddAccumulationSchemas(Schemas& schemas);
void AddArrangementSchemas(Schemas& schemas);
void AddAttentionSchemas(Schemas& schemas);
void AddControlFlowSchemas(Schemas& schemas);
void AddConvolutionSchemas(Schemas& schemas);
void AddDetectionSchemas(Schemas& schemas);
void AddElementwiseSchemas(Schemas& schemas);
void AddGeneratorSchemas(Schemas& schemas);
void AddLinearAlgebraSchemas(Schemas& schemas);
void AddMatMulSchemas(Schemas& schemas);
void AddMovementSchemas(Schemas& schemas);
void AddNormalisationSchemas(Schemas& schemas);
void AddPoolingSchemas(Schemas& schemas);
void AddRecurrentSchemas(Schemas& schemas);
void AddQuantisationSchemas(Schemas& schemas);
void AddQuantisedArithmeticSchemas(Schemas& schemas);
void AddReductionSchemas(Schemas& schemas);
void AddResizeSchemas(Schemas& schemas);
void AddSamplingSchemas(Schemas& schemas);
void AddScatterGatherSchemas(Schemas& schemas);
void AddSelectionSchemas(Schemas& schemas);
void AddShapeSchemas(Schemas& schemas);
void AddSignalSchemas(Schemas& schemas);
void AddStandardisationSchemas(Schemas& schemas);
void AddUnpoolingSchemas(Schemas& schemas);

}  // namespace sennit::ops
