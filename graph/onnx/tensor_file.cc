#include "graph/onnx/tensor_file.h"

#include "graph/core/status.h"
#include "graph/onnx/message_file.h"
#include "graph/onnx/tensor_proto.h"

namespace sennit {

absl::StatusOr<NamedTensor> ReadOnnxTensorFile(const std::filesystem::path& path) {
  onnx::TensorProto proto;
  SENNIT_RETURN_IF_ERROR(onnx::ParseMessageFile(path, "ONNX tensor", proto));
  onnx::ExternalData external_data = onnx::ExternalData::Beside(path);
  absl::StatusOr<Tensor> tensor = onnx::TakeTensor(proto, external_data);
  if (!tensor.ok()) return WithContext(tensor.status(), path.string());
  return NamedTensor{proto.name(), *std::move(tensor)};
}

}  // namespace sennit
