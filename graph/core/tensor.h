// Dense row-major tensors in host memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "graph/core/buffer.h"
#include "graph/core/data_type.h"

namespace sennit {

using Shape = absl::InlinedVector<int64_t, 6>;

inline constexpr size_t kMaxRank = 16;
// Small enough that byte sizes and strides cannot overflow.
inline constexpr int64_t kMaxElements = int64_t{1} << 40;

// Refuses a negative extent, and a shape past `kMaxRank` or `kMaxElements`. For the second limit an
// extent of 0 counts as 1, so that the product of any of a checked shape's extents is safe.
absl::Status CheckShape(std::span<const int64_t> shape);
// The product of the extents of a checked shape; 1 for a scalar.
int64_t ElementCount(std::span<const int64_t> shape);
// "[1,3,224,224]".
std::string ToString(const Shape& shape);

// A handle: copies share the elements. Only whoever made a tensor writes to it, before sharing it.
// A `kBytes` tensor holds, per element, a 4-byte little-endian length and then that many bytes.
class Tensor {
 public:
  // No tensor at all, such as an omitted optional input.
  Tensor() = default;

  // Elements are uninitialised. Not for `kBytes`.
  static absl::StatusOr<Tensor> Allocate(DataType type, Shape shape);
  // Copies `bytes`. Fails unless their length is what the type and shape need.
  static absl::StatusOr<Tensor> FromBytes(DataType type, Shape shape,
                                          std::span<const std::byte> bytes);
  // Like `FromBytes` with no copy. `bytes` lie inside `buffer`, aligned to the element size.
  static absl::StatusOr<Tensor> InBuffer(DataType type, Shape shape, std::shared_ptr<Buffer> buffer,
                                         std::span<std::byte> bytes);
  // Unchecked and unowned: `data` must outlive the tensor and its copies.
  static Tensor Borrow(DataType type, Shape shape, const void* data);

  // For elements that the program already holds; aborts unless they fill `shape`.
  template <typename T>
  static Tensor Of(Shape shape, const std::vector<T>& elements) {
    return FromBytes(DataTypeOf<T>(), std::move(shape), std::as_bytes(std::span(elements))).value();
  }
  template <typename T>
  static Tensor Vector(const std::vector<T>& elements) {
    return Of({static_cast<int64_t>(elements.size())}, elements);
  }
  template <typename T>
  static Tensor Scalar(T element) {
    return FromBytes(DataTypeOf<T>(), {}, std::as_bytes(std::span(&element, 1))).value();
  }

  explicit operator bool() const { return type_ != DataType::kUndefined; }
  DataType type() const { return type_; }
  const Shape& shape() const { return shape_; }
  size_t rank() const { return shape_.size(); }
  int64_t element_count() const { return ElementCount(shape_); }
  std::span<std::byte> bytes() const { return bytes_; }
  // Null for a borrowed tensor.
  const std::shared_ptr<Buffer>& buffer() const { return buffer_; }

  // `T` must be the tensor's type.
  template <typename T>
  std::span<T> elements() const {
    return {reinterpret_cast<T*>(bytes_.data()), bytes_.size() / sizeof(T)};
  }

  // The same elements under a shape with the same element count.
  Tensor Reshaped(Shape shape) const;

  // Equal type, shape and bits.
  friend bool operator==(const Tensor& a, const Tensor& b);

 private:
  DataType type_ = DataType::kUndefined;
  Shape shape_;
  std::shared_ptr<Buffer> buffer_;
  std::span<std::byte> bytes_;
};

struct NamedTensor {
  std::string name;
  Tensor tensor;
};

// Fails unless `bytes` hold exactly a tensor of this type and shape. The message gives both sizes.
absl::Status CheckTensorBytes(DataType type, const Shape& shape, std::span<const std::byte> bytes);

// Element conversion as in ONNX's Cast: integers wrap, floats truncate towards zero and saturate
// (NaN becomes 0), and anything but zero is true. The element counts must be equal.
void ConvertElements(const Tensor& from, const Tensor& to);

// The elements converted to `T`, which is not `bool`.
template <typename T>
std::vector<T> ToVector(const Tensor& tensor) {
  std::vector<T> result(tensor.element_count());
  ConvertElements(tensor, Tensor::Borrow(DataTypeOf<T>(), tensor.shape(), result.data()));
  return result;
}

}  // namespace sennit
