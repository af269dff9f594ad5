#include "graph/onnx/tensor_proto.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "absl/strings/numbers.h"
#include "graph/core/bytes_tensor.h"
#include "graph/core/status.h"

namespace sennit::onnx {
namespace {

// Adopts the bytes of a parsed field. The string is on the heap, so they are aligned for any type.
class StringBuffer final : public Buffer {
 public:
  explicit StringBuffer(std::unique_ptr<std::string> text)
      : Buffer(std::as_writable_bytes(std::span(*text))), text_(std::move(text)) {}

 private:
  std::unique_ptr<std::string> text_;
};

const std::string* FindExternalEntry(const TensorProto& proto, std::string_view key) {
  for (const StringStringEntryProto& entry : proto.external_data()) {
    if (entry.key() == key) return &entry.value();
  }
  return nullptr;
}

absl::StatusOr<size_t> ExternalNumber(const TensorProto& proto, std::string_view key,
                                      size_t fallback) {
  const std::string* text = FindExternalEntry(proto, key);
  size_t number = fallback;
  if (text != nullptr && !absl::SimpleAtoi(*text, &number)) {
    return Invalid("external data %s must be a number of bytes, got '%s'", key, *text);
  }
  return number;
}

absl::StatusOr<Tensor> TensorOver(DataType type, const Shape& shape, std::shared_ptr<Buffer> buffer,
                                  std::span<std::byte> bytes) {
  if (type == DataType::kBytes) return Invalid("strings must be stored in string_data");
  if (type == DataType::kBool) {
    // Any byte but 0 means true, while a C++ bool must be 0 or 1.
    SENNIT_RETURN_IF_ERROR(CheckTensorBytes(type, shape, bytes));
    SENNIT_ASSIGN_OR_RETURN(Tensor flags, Tensor::Allocate(type, shape));
    ConvertElements(Tensor::Borrow(DataType::kUint8, shape, bytes.data()), flags);
    return flags;
  }
  if (reinterpret_cast<uintptr_t>(bytes.data()) % ElementSize(type) != 0) {
    auto copy = Tensor::FromBytes(type, shape, bytes);
    buffer->ReleasePages(bytes);
    return copy;
  }
  return Tensor::InBuffer(type, shape, std::move(buffer), bytes);
}

absl::StatusOr<Tensor> MapExternal(const TensorProto& proto, DataType type, const Shape& shape,
                                   ExternalData& external_data) {
  const std::string location = ExternalLocation(proto);
  SENNIT_ASSIGN_OR_RETURN(const std::shared_ptr<Buffer> file, external_data.Map(location));
  SENNIT_ASSIGN_OR_RETURN(const size_t offset, ExternalNumber(proto, "offset", 0));
  SENNIT_ASSIGN_OR_RETURN(const size_t length,
                          ExternalNumber(proto, "length", ElementCount(shape) * ElementSize(type)));
  const std::span<std::byte> bytes = file->bytes();
  if (std::string_view(reinterpret_cast<const char*>(bytes.data()), bytes.size())
          .starts_with("version https://git-lfs")) {
    return Invalid("external data '%s' is a Git LFS pointer; run `git lfs pull`", location);
  }
  if (offset > bytes.size() || length > bytes.size() - offset) {
    return Invalid("external data '%s' is truncated: expected %d bytes at offset %d, but it has %d",
                   location, length, offset, bytes.size());
  }
  return TensorOver(type, shape, file, bytes.subspan(offset, length));
}

absl::Status CheckElementCount(const Shape& shape, size_t count) {
  if (std::cmp_equal(count, ElementCount(shape))) return absl::OkStatus();
  return Invalid("shape %s needs %d elements, got %d", ToString(shape), ElementCount(shape), count);
}

template <typename T>
absl::StatusOr<Tensor> TakeField(google::protobuf::RepeatedField<T>& field, DataType type,
                                 const Shape& shape) {
  google::protobuf::RepeatedField<T> elements;
  elements.Swap(&field);
  SENNIT_RETURN_IF_ERROR(CheckElementCount(shape, elements.size()));
  SENNIT_ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(type, shape));
  if (elements.empty()) return tensor;
  // 16-bit floats are stored as their bits.
  const bool as_bits = type == DataType::kFloat16 || type == DataType::kBfloat16;
  ConvertElements(Tensor::Borrow(DataTypeOf<T>(), shape, elements.data()),
                  Tensor::Borrow(as_bits ? DataType::kUint16 : type, shape, tensor.bytes().data()));
  return tensor;
}

absl::StatusOr<Tensor> TakeTypedField(TensorProto& proto, DataType type, const Shape& shape) {
  switch (type) {
    case DataType::kFloat32:
      return TakeField(*proto.mutable_float_data(), type, shape);
    case DataType::kFloat64:
      return TakeField(*proto.mutable_double_data(), type, shape);
    case DataType::kInt64:
      return TakeField(*proto.mutable_int64_data(), type, shape);
    case DataType::kUint32:
    case DataType::kUint64:
      return TakeField(*proto.mutable_uint64_data(), type, shape);
    case DataType::kBytes:
      return StringTensor(shape,
                          std::vector(proto.string_data().begin(), proto.string_data().end()));
    default:
      return TakeField(*proto.mutable_int32_data(), type, shape);
  }
}

// `index` is either one row-major position or one coordinate per axis.
absl::StatusOr<int64_t> SparsePosition(std::span<const int64_t> index, const Shape& shape) {
  const Shape extents = index.size() == shape.size() ? shape : Shape{ElementCount(shape)};
  int64_t position = 0;
  for (size_t axis = 0; axis < index.size(); ++axis) {
    if (index[axis] < 0 || index[axis] >= extents[axis]) {
      return Invalid("sparse index %d is outside shape %s", index[axis], ToString(shape));
    }
    position = position * extents[axis] + index[axis];
  }
  return position;
}

}  // namespace

absl::StatusOr<DataType> DecodeElementType(int32_t number) {
  if (number == 0) return Invalid("the element type is missing");
  if (const std::optional<DataType> type = DataTypeFromOnnx(number)) return *type;
  constexpr int32_t kFirstNamed = 14;
  constexpr std::array kNames{
      "COMPLEX64",  "COMPLEX128",     "BFLOAT16", "FLOAT8E4M3FN", "FLOAT8E4M3FNUZ",
      "FLOAT8E5M2", "FLOAT8E5M2FNUZ", "UINT4",    "INT4",         "FLOAT4E2M1",
      "FLOAT8E8M0", "UINT2",          "INT2"};
  if (number >= kFirstNamed && std::cmp_less(number - kFirstNamed, kNames.size())) {
    return Unsupported("element type %s is not supported", kNames[number - kFirstNamed]);
  }
  return Unsupported("element type number %d is not supported", number);
}

absl::StatusOr<Tensor> TakeTensor(TensorProto& proto, ExternalData& external_data) {
  SENNIT_ASSIGN_OR_RETURN(const DataType type, DecodeElementType(proto.data_type()));
  const Shape shape(proto.dims().begin(), proto.dims().end());
  SENNIT_RETURN_IF_ERROR(CheckShape(shape));
  if (proto.data_location() == TensorProto::EXTERNAL) {
    return MapExternal(proto, type, shape, external_data);
  }
  if (proto.raw_data().empty()) return TakeTypedField(proto, type, shape);
  const auto buffer =
      std::make_shared<StringBuffer>(std::unique_ptr<std::string>(proto.release_raw_data()));
  return TensorOver(type, shape, buffer, buffer->bytes());
}

absl::StatusOr<Tensor> TakeSparseTensor(SparseTensorProto& proto, ExternalData& external_data) {
  SENNIT_ASSIGN_OR_RETURN(const Tensor values, TakeTensor(*proto.mutable_values(), external_data));
  SENNIT_ASSIGN_OR_RETURN(const Tensor indices,
                          TakeTensor(*proto.mutable_indices(), external_data));
  const Shape shape(proto.dims().begin(), proto.dims().end());
  SENNIT_RETURN_IF_ERROR(CheckShape(shape));
  const size_t size = ElementSize(values.type());
  if (size == 0) return Unsupported("sparse strings are not supported");
  const int64_t count = values.element_count();
  const int64_t width = indices.rank() == 2 ? std::ssize(shape) : 1;
  if (indices.type() != DataType::kInt64 ||
      (indices.shape() != Shape{count} && indices.shape() != Shape{count, width})) {
    return Invalid("sparse indices must be INT64 [%d] or [%d,%d], got %s %s", count, count,
                   shape.size(), ToString(indices.type()), ToString(indices.shape()));
  }

  SENNIT_ASSIGN_OR_RETURN(Tensor dense, Tensor::Allocate(values.type(), shape));
  std::fill(dense.bytes().begin(), dense.bytes().end(), std::byte{0});
  for (int64_t i = 0; i < count; ++i) {
    SENNIT_ASSIGN_OR_RETURN(
        const int64_t position,
        SparsePosition(indices.elements<int64_t>().subspan(i * width, width), shape));
    std::memcpy(&dense.bytes()[position * size], &values.bytes()[i * size], size);
  }
  return dense;
}

absl::StatusOr<Tensor> StringTensor(Shape shape, std::span<const std::string> strings) {
  SENNIT_RETURN_IF_ERROR(CheckElementCount(shape, strings.size()));
  std::string bytes;
  for (const std::string& text : strings) AppendBytesElement(text, bytes);
  return Tensor::FromBytes(DataType::kBytes, std::move(shape), std::as_bytes(std::span(bytes)));
}

std::string ExternalLocation(const TensorProto& proto) {
  const std::string* location = FindExternalEntry(proto, "location");
  return location != nullptr ? *location : "";
}

}  // namespace sennit::onnx
