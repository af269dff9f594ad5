#include "graph/core/tensor.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "absl/strings/str_join.h"
#include "graph/core/status.h"

namespace sennit {
namespace {

size_t ByteSize(DataType type, const Shape& shape) {
  return static_cast<size_t>(ElementCount(shape)) * ElementSize(type);
}

absl::Status CheckByteStrings(int64_t count, std::span<const std::byte> bytes) {
  for (int64_t i = 0; i < count; ++i) {
    uint32_t length = 0;
    if (bytes.size() >= sizeof(length)) std::memcpy(&length, bytes.data(), sizeof(length));
    if (bytes.size() < sizeof(length) + length) {
      return Invalid("expected %d BYTES elements, but the data ends after %d", count, i);
    }
    bytes = bytes.subspan(sizeof(length) + length);
  }
  if (!bytes.empty()) {
    return Invalid("expected %d BYTES elements, but %d more bytes follow", count, bytes.size());
  }
  return absl::OkStatus();
}

template <typename T>
constexpr bool kIsHalf = std::is_same_v<T, Float16> || std::is_same_v<T, Bfloat16>;

template <typename To, typename From>
To ConvertElement(From value) {
  if constexpr (kIsHalf<From>) {
    return ConvertElement<To>(static_cast<float>(value));
  } else if constexpr (kIsHalf<To>) {
    return To(static_cast<float>(value));
  } else if constexpr (std::is_same_v<To, bool>) {
    return value != 0;
  } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    using Limits = std::numeric_limits<To>;
    if (std::isnan(value)) return 0;
    if (value <= static_cast<From>(Limits::min())) return Limits::min();
    return value >= static_cast<From>(Limits::max()) ? Limits::max() : static_cast<To>(value);
  } else {
    return static_cast<To>(value);
  }
}

template <typename From, typename To>
void ConvertAll(const Tensor& from, const Tensor& to) {
  To* out = to.elements<To>().data();
  if constexpr (std::is_same_v<From, bool>) {
    // Read as bytes, since a client may send any of them.
    for (const uint8_t value : from.elements<uint8_t>()) *out++ = ConvertElement<To>(value != 0);
  } else {
    for (const From value : from.elements<From>()) *out++ = ConvertElement<To>(value);
  }
}

}  // namespace

absl::Status CheckShape(std::span<const int64_t> shape) {
  if (shape.size() > kMaxRank) {
    return Invalid("rank %d is above the limit of %d", shape.size(), kMaxRank);
  }
  int64_t product = 1;
  for (const int64_t extent : shape) {
    if (extent < 0) return Invalid("shape [%s] has a negative extent", absl::StrJoin(shape, ","));
    if (__builtin_mul_overflow(product, std::max<int64_t>(extent, 1), &product) ||
        product > kMaxElements) {
      return Invalid("shape [%s] is above the limit of %d elements", absl::StrJoin(shape, ","),
                     kMaxElements);
    }
  }
  return absl::OkStatus();
}

int64_t ElementCount(std::span<const int64_t> shape) {
  int64_t product = 1;
  for (const int64_t extent : shape) product *= extent;
  return product;
}

std::string ToString(const Shape& shape) { return "[" + absl::StrJoin(shape, ",") + "]"; }

absl::Status CheckTensorBytes(DataType type, const Shape& shape, std::span<const std::byte> bytes) {
  SENNIT_RETURN_IF_ERROR(CheckShape(shape));
  if (type == DataType::kBytes) return CheckByteStrings(ElementCount(shape), bytes);
  if (bytes.size() != ByteSize(type, shape)) {
    return Invalid("expected %d bytes for %s %s, got %d", ByteSize(type, shape), ToString(type),
                   ToString(shape), bytes.size());
  }
  return absl::OkStatus();
}

absl::StatusOr<Tensor> Tensor::Allocate(DataType type, Shape shape) {
  SENNIT_RETURN_IF_ERROR(CheckShape(shape));
  SENNIT_ASSIGN_OR_RETURN(const auto buffer, Buffer::Allocate(ByteSize(type, shape)));
  return InBuffer(type, std::move(shape), buffer, buffer->bytes());
}

absl::StatusOr<Tensor> Tensor::FromBytes(DataType type, Shape shape,
                                         std::span<const std::byte> bytes) {
  SENNIT_ASSIGN_OR_RETURN(const auto buffer, Buffer::Allocate(bytes.size()));
  std::ranges::copy(bytes, buffer->bytes().begin());
  return InBuffer(type, std::move(shape), buffer, buffer->bytes());
}

absl::StatusOr<Tensor> Tensor::InBuffer(DataType type, Shape shape, std::shared_ptr<Buffer> buffer,
                                        std::span<std::byte> bytes) {
  SENNIT_RETURN_IF_ERROR(CheckTensorBytes(type, shape, bytes));
  Tensor tensor;
  tensor.type_ = type;
  tensor.shape_ = std::move(shape);
  tensor.buffer_ = std::move(buffer);
  tensor.bytes_ = bytes;
  return tensor;
}

Tensor Tensor::Borrow(DataType type, Shape shape, const void* data) {
  Tensor tensor;
  tensor.type_ = type;
  tensor.bytes_ = {static_cast<std::byte*>(const_cast<void*>(data)), ByteSize(type, shape)};
  tensor.shape_ = std::move(shape);
  return tensor;
}

Tensor Tensor::Reshaped(Shape shape) const {
  Tensor tensor = *this;
  tensor.shape_ = std::move(shape);
  return tensor;
}

bool operator==(const Tensor& a, const Tensor& b) {
  if (a.type_ != b.type_ || a.shape_ != b.shape_ || a.bytes_.size() != b.bytes_.size())
    return false;
  return a.bytes_.empty() || a.bytes_.data() == b.bytes_.data() ||
         std::memcmp(a.bytes_.data(), b.bytes_.data(), a.bytes_.size()) == 0;
}

void ConvertElements(const Tensor& from, const Tensor& to) {
  VisitType(from.type(), [&]<typename From>(From /*zero*/) {
    VisitType(to.type(), [&]<typename To>(To /*zero*/) { ConvertAll<From, To>(from, to); });
  });
}

}  // namespace sennit
