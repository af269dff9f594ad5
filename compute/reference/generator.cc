#include "graph/ops/generator.h"

#include "compute/reference/arithmetic.h"
#include "compute/reference/families.h"
#include "compute/reference/indexing.h"

namespace sennit::reference {
namespace {

absl::Status RunConstantOfShape(const ops::ConstantOfShape& op, const Call& call) {
  Fill(op.value, call.outputs[0]);
  return absl::OkStatus();
}

absl::Status RunRange(const ops::Range& /*op*/, const Call& call) {
  VisitWideType(call.inputs[0].type(), [&]<typename T>(T) {
    const T start = ToVector<T>(call.inputs[0])[0];
    const T delta = ToVector<T>(call.inputs[2])[0];
    std::vector<T> y(call.outputs[0].element_count(), start);
    for (size_t i = 1; i < y.size(); ++i) y[i] = Plus(start, Times(static_cast<T>(i), delta));
    Store(y, call.outputs[0]);
  });
  return absl::OkStatus();
}

}  // namespace

void AddGenerators(Implementations& implementations) {
  implementations.Add("ConstantOfShape", RunConstantOfShape);
  implementations.Add("Range", RunRange);
}

}  // namespace sennit::reference
