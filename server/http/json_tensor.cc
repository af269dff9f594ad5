#include "server/http/json_tensor.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <concepts>
#include <cstdlib>
#include <cstring>
#include <optional>
#include <ranges>
#include <utility>
#include <vector>

#include "graph/core/bytes_tensor.h"
#include "graph/core/status.h"

namespace sennit::server {
namespace {

template <std::floating_point T>
std::optional<T> ParseFloat(std::string_view text) {
  T value{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (end != text.end()) return std::nullopt;
  if (error == std::errc()) return value;
  // Too small a number is only rounded.
  const double wide = std::strtod(std::string(text).c_str(), nullptr);
  return std::abs(wide) < 1 ? std::optional(static_cast<T>(wide)) : std::nullopt;
}

template <typename T>
std::optional<T> ParseElement(JsonValue::Kind kind, std::string_view text) {
  if constexpr (std::is_same_v<T, bool>) {
    if (kind == JsonValue::Kind::kBool) return text == "true";
    const std::optional<uint8_t> number = ParseElement<uint8_t>(kind, text);
    return number && *number <= 1 ? std::optional(*number == 1) : std::nullopt;
  } else if constexpr (std::is_integral_v<T>) {
    return kind == JsonValue::Kind::kNumber ? ParseJsonInteger<T>(text) : std::nullopt;
  } else if constexpr (std::is_floating_point_v<T>) {
    return kind == JsonValue::Kind::kNumber ? ParseFloat<T>(text) : std::nullopt;
  } else {
    const std::optional<float> wide = ParseElement<float>(kind, text);
    if (!wide) return std::nullopt;
    const T narrow(*wide);
    const bool overflows = std::isinf(static_cast<float>(narrow)) && !std::isinf(*wide);
    return overflows ? std::nullopt : std::optional(narrow);
  }
}

// Adds an element to a raw tensor, or returns false if it is not of the tensor's type.
using ElementAppender = bool (*)(JsonValue::Kind kind, std::string_view text, std::string& raw);

ElementAppender AppenderFor(DataType type) {
  ElementAppender appender = [](JsonValue::Kind kind, std::string_view text, std::string& raw) {
    AppendBytesElement(text, raw);
    return kind == JsonValue::Kind::kString;
  };
  VisitType(type, [&]<typename T>(T) {
    appender = [](JsonValue::Kind kind, std::string_view text, std::string& raw) {
      const std::optional<T> value = ParseElement<T>(kind, text);
      if (value) raw.append(reinterpret_cast<const char*>(&*value), sizeof(T));
      return value.has_value();
    };
  });
  return appender;
}

class TensorReader final : public JsonArrayVisitor {
 public:
  TensorReader(DataType type, const Shape& shape, size_t text_bytes)
      : type_(type), shape_(shape), expected_(ElementCount(shape)), append_(AppenderFor(type)) {
    // A shape alone must not claim memory. An element takes two characters or more.
    raw_.reserve(std::min<size_t>(expected_, text_bytes / 2) * ElementSize(type));
  }

  bool Open() override {
    starts_.push_back(count_);
    return true;
  }

  bool Close() override {
    const int64_t start = starts_.back();
    starts_.pop_back();
    if (starts_.empty() || IsSlice(start, count_ - start)) return true;
    error_ = Invalid(
        "its data is nested unlike its shape %s: the array that starts at element %d has %d",
        ToString(shape_), start, count_ - start);
    return false;
  }

  bool Element(JsonValue::Kind kind, std::string_view text) override {
    // Extra ones are only counted, for the error.
    if (++count_ > expected_ || append_(kind, text, raw_)) return true;
    error_ = Invalid("element %d is %s, which %s cannot hold", count_ - 1, DescribeJson(kind, text),
                     ToString(type_));
    return false;
  }

  absl::StatusOr<std::string> Finish() && {
    SENNIT_RETURN_IF_ERROR(error_);
    if (count_ == expected_) return std::move(raw_);
    return Invalid("its shape %s has %d elements, but its data has %d", ToString(shape_), expected_,
                   count_);
  }

 private:
  // Whether these elements are what fixing some of the leading axes leaves.
  bool IsSlice(int64_t start, int64_t size) const {
    int64_t slice = 1;
    for (const int64_t extent : std::views::reverse(shape_)) {
      if (slice == size) break;
      slice *= extent;
    }
    return slice == size && (size == 0 || start % size == 0);
  }

  const DataType type_;
  const Shape& shape_;
  const int64_t expected_;
  const ElementAppender append_;
  int64_t count_ = 0;
  // The first element of each open array.
  std::vector<int64_t> starts_;
  std::string raw_;
  absl::Status error_;
};

template <typename T>
void AppendElement(T value, std::string& json) {
  if constexpr (std::is_same_v<T, bool>) {
    json += value ? "true" : "false";
  } else if constexpr (std::is_integral_v<T>) {
    std::array<char, 24> digits;
    json.append(digits.data(), std::to_chars(digits.begin(), digits.end(), value).ptr);
  } else if constexpr (std::is_same_v<T, double>) {
    AppendJsonNumber(value, json);
  } else {
    AppendJsonNumber(static_cast<float>(value), json);
  }
}

// Each is followed by a comma.
absl::Status AppendStrings(std::span<const std::byte> raw, std::string& json) {
  while (!raw.empty()) {
    uint32_t size = 0;
    std::memcpy(&size, raw.data(), sizeof(size));
    const std::string_view text(reinterpret_cast<const char*>(raw.data()) + sizeof(size), size);
    if (!IsUtf8(text)) return Invalid("it is not UTF-8, as JSON needs; ask for binary_data");
    AppendJsonString(text, json);
    json += ',';
    raw = raw.subspan(sizeof(size) + size);
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::string> ReadJsonTensor(JsonDocument& document, const JsonValue& data,
                                           DataType type, const Shape& shape) {
  TensorReader reader(type, shape, data.text.size());
  SENNIT_RETURN_IF_ERROR(document.Visit(data, reader));
  return std::move(reader).Finish();
}

absl::Status AppendJsonTensor(const Tensor& tensor, std::string& json) {
  json += '[';
  if (tensor.type() == DataType::kBytes)
    SENNIT_RETURN_IF_ERROR(AppendStrings(tensor.bytes(), json));
  VisitType(tensor.type(), [&]<typename T>(T) {
    for (const T value : tensor.elements<const T>()) {
      AppendElement(value, json);
      json += ',';
    }
  });
  CloseJson(']', json);
  return absl::OkStatus();
}

}  // namespace sennit::server
