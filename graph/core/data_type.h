// Element types, and their C++ counterparts.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

namespace sennit {

// The numbers are ONNX's `TensorProto.DataType`.
enum class DataType : uint8_t {
  kUndefined = 0,
  kFloat32 = 1,
  kUint8 = 2,
  kInt8 = 3,
  kUint16 = 4,
  kInt16 = 5,
  kInt32 = 6,
  kInt64 = 7,
  kBytes = 8,
  kBool = 9,
  kFloat16 = 10,
  kFloat64 = 11,
  kUint32 = 12,
  kUint64 = 13,
  kBfloat16 = 16,
};

// Bytes per element; 0 for `kBytes`, whose elements vary in length.
size_t ElementSize(DataType type);

// The Open Inference Protocol's name, such as "FP32". Messages use it too.
std::string_view ToString(DataType type);
std::optional<DataType> DataTypeFromName(std::string_view name);
std::optional<DataType> DataTypeFromOnnx(int64_t number);

// 16-bit floats, for storage only. Construction rounds to nearest, ties to even.
struct Float16 {
  Float16() = default;
  explicit Float16(float value);
  explicit operator float() const;
  uint16_t bits;
};
struct Bfloat16 {
  Bfloat16() = default;
  explicit Bfloat16(float value);
  explicit operator float() const;
  uint16_t bits;
};

template <typename T>
consteval DataType DataTypeOf() {
  if (std::is_same_v<T, float>) return DataType::kFloat32;
  if (std::is_same_v<T, double>) return DataType::kFloat64;
  if (std::is_same_v<T, Float16>) return DataType::kFloat16;
  if (std::is_same_v<T, Bfloat16>) return DataType::kBfloat16;
  if (std::is_same_v<T, bool>) return DataType::kBool;
  if (std::is_same_v<T, int8_t>) return DataType::kInt8;
  if (std::is_same_v<T, int16_t>) return DataType::kInt16;
  if (std::is_same_v<T, int32_t>) return DataType::kInt32;
  if (std::is_same_v<T, int64_t>) return DataType::kInt64;
  if (std::is_same_v<T, uint8_t>) return DataType::kUint8;
  if (std::is_same_v<T, uint16_t>) return DataType::kUint16;
  if (std::is_same_v<T, uint32_t>) return DataType::kUint32;
  if (std::is_same_v<T, uint64_t>) return DataType::kUint64;
  return DataType::kUndefined;
}

// Calls `visit(T{})` with the C++ type of `type`. Does nothing for `kBytes` and `kUndefined`.
template <typename Visitor>
void VisitType(DataType type, const Visitor& visit) {
  [&]<typename... T>(T... zero) {
    ((type == DataTypeOf<T>() ? static_cast<void>(visit(zero)) : void()), ...);
  }(float{}, double{}, Float16{}, Bfloat16{}, bool{}, int8_t{}, int16_t{}, int32_t{}, int64_t{},
    uint8_t{}, uint16_t{}, uint32_t{}, uint64_t{});
}

class TypeSet {
 public:
  constexpr TypeSet() = default;
  constexpr TypeSet(std::initializer_list<DataType> types) {
    for (const DataType type : types) bits_ |= Bit(type);
  }

  constexpr bool contains(DataType type) const { return (bits_ & Bit(type)) != 0; }
  constexpr bool empty() const { return bits_ == 0; }
  // The set's member, if it has exactly one.
  std::optional<DataType> only() const;

  friend constexpr TypeSet operator|(TypeSet a, TypeSet b) {
    a.bits_ |= b.bits_;
    return a;
  }

 private:
  static constexpr uint32_t Bit(DataType type) { return 1U << static_cast<unsigned>(type); }

  uint32_t bits_ = 0;
};

// "FP32, FP16".
std::string ToString(TypeSet types);

inline constexpr TypeSet kFloatTypes{DataType::kFloat32, DataType::kFloat64, DataType::kFloat16,
                                     DataType::kBfloat16};
inline constexpr TypeSet kSignedTypes{DataType::kInt8, DataType::kInt16, DataType::kInt32,
                                      DataType::kInt64};
inline constexpr TypeSet kUnsignedTypes{DataType::kUint8, DataType::kUint16, DataType::kUint32,
                                        DataType::kUint64};
inline constexpr TypeSet kIndexTypes{DataType::kInt32, DataType::kInt64};
inline constexpr TypeSet kIntegerTypes = kSignedTypes | kUnsignedTypes;
inline constexpr TypeSet kNumberTypes = kFloatTypes | kIntegerTypes;
inline constexpr TypeSet kFixedSizeTypes = kNumberTypes | TypeSet{DataType::kBool};

}  // namespace sennit
