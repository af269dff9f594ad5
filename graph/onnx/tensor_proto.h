// Decodes ONNX's tensor messages.
#pragma once

#include <string>

#include "graph/core/tensor.h"
#include "graph/onnx/external_data.h"
#include "proto/onnx.pb.h"

namespace sennit::onnx {

// Refuses by name the types that Sennit lacks.
absl::StatusOr<DataType> DecodeElementType(int32_t number);

// These take the elements out of the message, so that weights are never held twice.
absl::StatusOr<Tensor> TakeTensor(TensorProto& proto, ExternalData& external_data);
absl::StatusOr<Tensor> TakeSparseTensor(SparseTensorProto& proto, ExternalData& external_data);

// A `kBytes` tensor.
absl::StatusOr<Tensor> StringTensor(Shape shape, std::span<const std::string> strings);

// The file that holds the elements of a tensor whose data is external.
std::string ExternalLocation(const TensorProto& proto);

}  // namespace sennit::onnx
