// Reading and writing JSON as the protocol uses it: numbers keep every digit, and may be NaN,
// Infinity or -Infinity.
#pragma once

#include <charconv>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace sennit::server {

inline constexpr size_t kMaxJsonDepth = 100;

struct JsonValue {
  // `kTensorData` is an array under the key "data" of an element of the root's "inputs". It is left
  // unparsed, since its type may come later and a tree of its elements would be huge.
  enum class Kind : uint8_t { kNull, kBool, kNumber, kString, kArray, kObject, kTensorData };

  // An object's member. Null if it is absent or null.
  const JsonValue* Find(std::string_view name) const;

  // These give an error that names a member of another kind. An absent object or array is given as
  // an empty one.
  absl::StatusOr<const JsonValue*> Object(std::string_view name) const;
  absl::StatusOr<const JsonValue*> Array(std::string_view name) const;
  absl::StatusOr<std::optional<std::string_view>> String(std::string_view name) const;
  absl::StatusOr<std::optional<bool>> Bool(std::string_view name) const;
  // A whole number, not negative.
  absl::StatusOr<std::optional<uint64_t>> Count(std::string_view name) const;

  Kind kind = Kind::kNull;
  // Its name, in an object.
  std::string_view key;
  // A string's characters, and otherwise how a scalar or tensor data was written.
  std::string_view text;
  std::vector<JsonValue> items;
};

// Takes the elements of tensor data in order. Each call returns whether to go on.
class JsonArrayVisitor {
 public:
  virtual ~JsonArrayVisitor() = default;

  virtual bool Open() = 0;
  virtual bool Close() = 0;
  // An object is given as one element, with no text.
  virtual bool Element(JsonValue::Kind kind, std::string_view text) = 0;
};

// Owns the text that its values point into.
class JsonDocument {
 public:
  // `text` is a UTF-8 object, or is blank and stands for {}.
  static absl::StatusOr<JsonDocument> Parse(std::string text);

  const JsonValue& root() const { return root_; }
  // Parses `data` in place, so only once. OK too if the visitor stopped it.
  absl::Status Visit(const JsonValue& data, JsonArrayVisitor& visitor);

 private:
  std::unique_ptr<std::string> text_;
  JsonValue root_;
};

// Nothing unless the number `text` is whole and fits `T`.
template <std::integral T>
std::optional<T> ParseJsonInteger(std::string_view text) {
  T value{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  // Such as 3.0, from a language that has only floats at hand.
  const std::string_view fraction(end, text.end());
  const bool whole = fraction.find_first_not_of(".0") == std::string_view::npos;
  return error == std::errc() && whole ? std::optional(value) : std::nullopt;
}

// "a string", "null", or a number as it was written: for a message about a wrong value.
std::string DescribeJson(JsonValue::Kind kind, std::string_view text);

bool IsUtf8(std::string_view text);
// With quotes. Text that is not UTF-8 is first made printable.
void AppendJsonString(std::string_view text, std::string& json);
// The fewest digits that read back as `value`.
void AppendJsonNumber(float value, std::string& json);
void AppendJsonNumber(double value, std::string& json);
// Ends an array or object, each of whose items was followed by a comma.
void CloseJson(char bracket, std::string& json);

}  // namespace sennit::server
