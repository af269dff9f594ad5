#include "graph/core/data_type.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

namespace sennit {
namespace {

struct TypeFacts {
  DataType type;
  std::string_view name;
  size_t size;
};

constexpr auto kTypeFacts = std::to_array<TypeFacts>({
    {DataType::kFloat32, "FP32", 4},
    {DataType::kInt64, "INT64", 8},
    {DataType::kInt32, "INT32", 4},
    {DataType::kInt16, "INT16", 2},
    {DataType::kInt8, "INT8", 1},
    {DataType::kUint64, "UINT64", 8},
    {DataType::kUint32, "UINT32", 4},
    {DataType::kUint16, "UINT16", 2},
    {DataType::kUint8, "UINT8", 1},
    {DataType::kFloat64, "FP64", 8},
    {DataType::kFloat16, "FP16", 2},
    {DataType::kBfloat16, "BF16", 2},
    {DataType::kBool, "BOOL", 1},
    {DataType::kBytes, "BYTES", 0},
});

TypeFacts FactsOf(DataType type) {
  for (const TypeFacts& facts : kTypeFacts) {
    if (facts.type == type) return facts;
  }
  return {DataType::kUndefined, "UNDEFINED", 0};
}

// Drops the low `count` bits, rounding to nearest and ties to even.
uint32_t ShiftRounding(uint32_t bits, int count) {
  return (bits + (1U << (count - 1)) - 1 + ((bits >> count) & 1)) >> count;
}

// The exponent biases of float and half differ by 112, and their mantissas by 13 bits.
constexpr uint32_t kHalfBiasGap = 112U << 23;
constexpr int kHalfMantissaGap = 13;
constexpr uint32_t kHalfInfinity = 0x7c00;
constexpr uint32_t kHalfSmallestNormal = 0x0400;

}  // namespace

size_t ElementSize(DataType type) { return FactsOf(type).size; }

std::string_view ToString(DataType type) { return FactsOf(type).name; }

std::optional<DataType> DataTypeFromName(std::string_view name) {
  for (const TypeFacts& facts : kTypeFacts) {
    if (facts.name == name) return facts.type;
  }
  return std::nullopt;
}

std::optional<DataType> DataTypeFromOnnx(int64_t number) {
  for (const TypeFacts& facts : kTypeFacts) {
    if (static_cast<int64_t>(facts.type) == number) return facts.type;
  }
  return std::nullopt;
}

Float16::Float16(float value) {
  const float size = std::fabs(value);
  uint32_t magnitude = 0;
  if (std::isnan(value)) {
    magnitude = 0x7e00;
  } else if (size < 0x1p-14F) {
    magnitude = static_cast<uint32_t>(std::nearbyint(size * 0x1p24F));
  } else {
    magnitude =
        std::min(ShiftRounding(std::bit_cast<uint32_t>(size) - kHalfBiasGap, kHalfMantissaGap),
                 kHalfInfinity);
  }
  bits = static_cast<uint16_t>(magnitude | (std::signbit(value) ? 0x8000U : 0U));
}

Float16::operator float() const {
  const uint32_t magnitude = bits & 0x7fffU;
  const uint32_t bias = magnitude >= kHalfInfinity ? 2 * kHalfBiasGap : kHalfBiasGap;
  const float size = magnitude < kHalfSmallestNormal
                         ? static_cast<float>(magnitude) * 0x1p-24F
                         : std::bit_cast<float>((magnitude << kHalfMantissaGap) + bias);
  return (bits & 0x8000U) != 0 ? -size : size;
}

Bfloat16::Bfloat16(float value)
    : bits(std::isnan(value) ? 0x7fc0 : ShiftRounding(std::bit_cast<uint32_t>(value), 16)) {}

Bfloat16::operator float() const { return std::bit_cast<float>(uint32_t{bits} << 16); }

std::optional<DataType> TypeSet::only() const {
  if (!std::has_single_bit(bits_)) return std::nullopt;
  return static_cast<DataType>(std::countr_zero(bits_));
}

std::string ToString(TypeSet types) {
  std::string text;
  for (const TypeFacts& facts : kTypeFacts) {
    if (types.contains(facts.type)) text.append(text.empty() ? "" : ", ").append(facts.name);
  }
  return text;
}

}  // namespace sennit
