#include "graph/ops/registry.h"

#include <algorithm>

#include "graph/ops/families.h"
#include "graph/ops/vision/families.h"

namespace sennit::ops {

std::span<const OperatorSchema> AllSchemas() {
  static const Schemas* const kSchemas = [] {
    auto* schemas = new Schemas;
    for (const auto add :
         {AddAccumulationSchemas, AddArrangementSchemas,   AddAttentionSchemas,
          AddControlFlowSchemas,  AddConvolutionSchemas,   AddDetectionSchemas,
          AddElementwiseSchemas,  AddGeneratorSchemas,     AddLinearAlgebraSchemas,
          AddMatMulSchemas,       AddMovementSchemas,      AddNormalisationSchemas,
          AddPoolingSchemas,      AddQuantisationSchemas,  AddQuantisedArithmeticSchemas,
          AddRecurrentSchemas,    AddReductionSchemas,     AddResizeSchemas,
          AddSamplingSchemas,     AddScatterGatherSchemas, AddSelectionSchemas,
          AddShapeSchemas,        AddSignalSchemas,        AddStandardisationSchemas,
          AddUnpoolingSchemas,    vision::AddSchemas}) {
      add(*schemas);
    }
    std::ranges::sort(*schemas, {}, &OperatorSchema::name);
    return schemas;
  }();
  return *kSchemas;
}

const OperatorSchema* FindSchema(std::string_view name) {
  const std::span<const OperatorSchema> schemas = AllSchemas();
  const auto found = std::ranges::lower_bound(schemas, name, {}, &OperatorSchema::name);
  return found != schemas.end() && found->name == name ? &*found : nullptr;
}

}  // namespace sennit::ops
