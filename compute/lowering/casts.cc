#include "compute/lowering/casts.h"

namespace sennit {

ValueId AddCast(Rewriter& rewriter, ValueId value, DataType type) {
  return rewriter.Add("Cast", {value}, {{"to", static_cast<int64_t>(type)}});
}

ValueId AddConverted(Rewriter& rewriter, ValueId value, DataType type) {
  const Tensor constant = rewriter.constant(value);
  if (!constant) return AddCast(rewriter, value, type);
  const absl::StatusOr<Tensor> converted = Tensor::Allocate(type, constant.shape());
  if (!converted.ok()) {
    rewriter.Fail(converted.status());
    return value;
  }
  ConvertElements(constant, *converted);
  return rewriter.Constant(*converted);
}

}  // namespace sennit
