#include "graph/core/tensor_info.h"

#include "graph/core/status.h"

namespace sennit {

TensorInfo TensorInfo::Constant(Tensor tensor) {
  TensorInfo info{.type = tensor.type(), .dims = ToDims(tensor.shape())};
  if (kIndexTypes.contains(info.type) && tensor.rank() <= 1 &&
      tensor.element_count() <= kMaxCarriedValues) {
    info.values = ToDims(ToVector<int64_t>(tensor));
  }
  info.constant = std::move(tensor);
  return info;
}

Tensor TensorInfo::CarriedTensor() const {
  const std::optional<Shape> numbers = values ? ToShape(*values) : std::nullopt;
  if (!numbers) return {};
  Tensor tensor = Tensor::Allocate(type, *shape()).value();
  ConvertElements(Tensor::Borrow(DataType::kInt64, tensor.shape(), numbers->data()), tensor);
  return tensor;
}

absl::Status CheckNumericShapes(std::span<const TensorInfo> outputs) {
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i].shape()) continue;
    return Invalid("the shape of output %d is undefined or too large: %s", i,
                   outputs[i].dims ? ToString(*outputs[i].dims) : "unknown rank");
  }
  return absl::OkStatus();
}

}  // namespace sennit
