#include "server/http/json.h"

#include <rapidjson/error/en.h>
#include <rapidjson/memorystream.h>
#include <rapidjson/reader.h>
#include <rapidjson/stringbuffer.h>
#include <rapidjson/writer.h>

#include <array>
#include <charconv>
#include <cmath>
#include <cstring>
#include <ranges>
#include <utility>

#include "graph/core/status.h"
#include "server/log.h"

namespace sennit::server {
namespace {

using Kind = JsonValue::Kind;

constexpr unsigned kParseFlags = rapidjson::kParseInsituFlag | rapidjson::kParseNanAndInfFlag |
                                 rapidjson::kParseNumbersAsStringsFlag |
                                 rapidjson::kParseValidateEncodingFlag;
// Bounds the tree, whose nodes are far larger than their text.
constexpr size_t kMaxJsonValues = 100'000;

absl::Status TooDeep() {
  return Invalid("the JSON is nested deeper than the limit of %d levels", kMaxJsonDepth);
}

absl::Status SyntaxError(rapidjson::ParseErrorCode code, size_t offset) {
  return Invalid("the JSON is not valid at byte %d: %s", offset, rapidjson::GetParseError_En(code));
}

// The bracket that closes an array which opened just before `text`, or the end of the text.
char* FindArrayEnd(char* text) {
  for (size_t depth = 1;; ++text) {
    text += std::strcspn(text, "[]\"");
    if (*text == '"') {
      for (++text; *text != '"' && *text != '\0'; ++text) {
        if (*text == '\\' && text[1] != '\0') ++text;
      }
    }
    if (*text == '[') ++depth;
    if (*text == '\0' || (*text == ']' && --depth == 0)) return text;
  }
}

// Turns RapidJSON's calls for scalars into `Derived::Scalar(kind, text)`.
template <typename Derived>
struct ScalarHandler : rapidjson::BaseReaderHandler<rapidjson::UTF8<>, Derived> {
  bool Null() { return self().Scalar(Kind::kNull, "null"); }
  bool Bool(bool value) { return self().Scalar(Kind::kBool, value ? "true" : "false"); }
  bool RawNumber(const char* text, size_t size, bool) {
    return self().Scalar(Kind::kNumber, {text, size});
  }
  bool String(const char* text, size_t size, bool) {
    return self().Scalar(Kind::kString, {text, size});
  }
  Derived& self() { return static_cast<Derived&>(*this); }

  // Why the handler stopped the parser.
  absl::Status error;

 private:
  friend Derived;
  ScalarHandler() = default;
};

class TreeBuilder : public ScalarHandler<TreeBuilder> {
 public:
  TreeBuilder(rapidjson::InsituStringStream& stream, JsonValue& root)
      : stream_(stream), root_(root) {}

  bool Scalar(Kind kind, std::string_view text) { return Add(kind, text) != nullptr; }
  bool Key(const char* text, size_t size, bool) {
    key_ = {text, size};
    return true;
  }
  bool StartObject() { return Open(Kind::kObject, {}); }
  bool StartArray() {
    if (open_.size() != 3 || key_ != "data" || open_[1]->key != "inputs") {
      return Open(Kind::kArray, {});
    }
    // The parser goes on to find an empty array.
    const char* start = stream_.src_ - 1;
    stream_.src_ = FindArrayEnd(stream_.src_);
    return Open(Kind::kTensorData, {start, stream_.src_ + 1});
  }
  bool EndObject(size_t) { return EndArray(0); }
  bool EndArray(size_t) {
    open_.pop_back();
    return true;
  }

 private:
  JsonValue* Add(Kind kind, std::string_view text) {
    if (++values_ > kMaxJsonValues) {
      error = Invalid("the JSON is over the limit of %d values outside the inputs' data",
                      kMaxJsonValues);
      return nullptr;
    }
    JsonValue& value = open_.empty() ? root_ : open_.back()->items.emplace_back();
    value = {.kind = kind, .key = std::exchange(key_, {}), .text = text};
    return &value;
  }

  bool Open(Kind kind, std::string_view text) {
    open_.push_back(Add(kind, text));
    if (open_.size() > kMaxJsonDepth) error = TooDeep();
    return error.ok();
  }

  rapidjson::InsituStringStream& stream_;
  JsonValue& root_;
  std::vector<JsonValue*> open_;
  std::string_view key_;
  size_t values_ = 0;
};

class ArrayWalker : public ScalarHandler<ArrayWalker> {
 public:
  explicit ArrayWalker(JsonArrayVisitor& visitor) : visitor_(visitor) {}

  bool Scalar(Kind kind, std::string_view text) { return visitor_.Element(kind, text); }
  bool StartObject() {
    visitor_.Element(Kind::kObject, {});
    return false;
  }
  bool StartArray() {
    if (++depth_ > kMaxJsonDepth) error = TooDeep();
    return error.ok() && visitor_.Open();
  }
  bool EndArray(size_t) {
    --depth_;
    return visitor_.Close();
  }

 private:
  JsonArrayVisitor& visitor_;
  // Inside the root, "inputs" and an input.
  size_t depth_ = 3;
};

std::string_view KindName(Kind kind) {
  constexpr std::array kNames = {"null",     "true or false", "a number", "a string",
                                 "an array", "an object",     "an array"};
  return kNames[static_cast<size_t>(kind)];
}

// A null value if it is absent.
absl::StatusOr<const JsonValue*> Member(const JsonValue& object, std::string_view name,
                                        Kind expected) {
  static const JsonValue absent;
  const JsonValue* member = object.Find(name);
  if (member == nullptr) return &absent;
  if (member->kind == expected) return member;
  return Invalid("'%s' must be %s, not %s", name, KindName(expected),
                 DescribeJson(member->kind, member->text));
}

template <typename Float>
void AppendFloat(Float value, std::string& json) {
  if (!std::isfinite(value)) {
    if (value < 0) json += '-';
    json += std::isnan(value) ? "NaN" : "Infinity";
    return;
  }
  std::array<char, 32> buffer;
  const std::string_view digits(buffer.data(),
                                std::to_chars(buffer.begin(), buffer.end(), value).ptr);
  json += digits;
  // Otherwise readers take it for an integer, and -0 loses its sign.
  if (value == std::trunc(value) && digits.find('e') == std::string_view::npos) json += ".0";
}

}  // namespace

const JsonValue* JsonValue::Find(std::string_view name) const {
  // The last of a repeated key counts, as in most parsers.
  for (const JsonValue& item : std::views::reverse(items)) {
    if (item.key == name) return item.kind == Kind::kNull ? nullptr : &item;
  }
  return nullptr;
}

absl::StatusOr<const JsonValue*> JsonValue::Object(std::string_view name) const {
  return Member(*this, name, Kind::kObject);
}

absl::StatusOr<const JsonValue*> JsonValue::Array(std::string_view name) const {
  return Member(*this, name, Kind::kArray);
}

absl::StatusOr<std::optional<std::string_view>> JsonValue::String(std::string_view name) const {
  SENNIT_ASSIGN_OR_RETURN(const JsonValue* member, Member(*this, name, Kind::kString));
  return member->kind == Kind::kNull ? std::nullopt : std::optional(member->text);
}

absl::StatusOr<std::optional<bool>> JsonValue::Bool(std::string_view name) const {
  SENNIT_ASSIGN_OR_RETURN(const JsonValue* member, Member(*this, name, Kind::kBool));
  return member->kind == Kind::kNull ? std::nullopt : std::optional(member->text == "true");
}

absl::StatusOr<std::optional<uint64_t>> JsonValue::Count(std::string_view name) const {
  SENNIT_ASSIGN_OR_RETURN(const JsonValue* member, Member(*this, name, Kind::kNumber));
  if (member->kind == Kind::kNull) return std::optional<uint64_t>();
  if (const auto count = ParseJsonInteger<uint64_t>(member->text)) return count;
  return Invalid("'%s' must be a whole number and not negative, but is %s", name,
                 DescribeJson(member->kind, member->text));
}

absl::StatusOr<JsonDocument> JsonDocument::Parse(std::string text) {
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff") ||
      std::string_view(text).substr(0, 2).find('\0') != std::string_view::npos) {
    return Invalid("the body is not JSON in UTF-8; it may be UTF-16, or binary data");
  }
  if (text.starts_with("\xef\xbb\xbf")) text.replace(0, 3, "   ");
  if (text.find_first_not_of(" \t\r\n") == std::string::npos) text = "{}";
  const size_t size = text.size();
  // RapidJSON reads all of a UTF-8 character before it checks any of it.
  text.append(4, '\0');
  JsonDocument document;
  document.text_ = std::make_unique<std::string>(std::move(text));
  rapidjson::InsituStringStream stream(document.text_->data());
  TreeBuilder builder(stream, document.root_);
  const rapidjson::ParseResult result = rapidjson::Reader().Parse<kParseFlags>(stream, builder);
  SENNIT_RETURN_IF_ERROR(builder.error);
  if (result.IsError()) return SyntaxError(result.Code(), result.Offset());
  if (stream.Tell() != size) {
    return SyntaxError(rapidjson::kParseErrorDocumentRootNotSingular, stream.Tell());
  }
  if (document.root_.kind != Kind::kObject) {
    return Invalid("the JSON must be an object, not %s", KindName(document.root_.kind));
  }
  return document;
}

absl::Status JsonDocument::Visit(const JsonValue& data, JsonArrayVisitor& visitor) {
  const size_t start = data.text.data() - text_->data();
  rapidjson::InsituStringStream stream(text_->data() + start);
  ArrayWalker walker(visitor);
  const rapidjson::ParseResult result = rapidjson::Reader().Parse < kParseFlags |
                                        rapidjson::kParseStopWhenDoneFlag > (stream, walker);
  if (!result.IsError() || result.Code() == rapidjson::kParseErrorTermination) return walker.error;
  return SyntaxError(result.Code(), start + result.Offset());
}

std::string DescribeJson(Kind kind, std::string_view text) {
  constexpr size_t kMaxDigits = 40;
  if (kind != Kind::kNumber && kind != Kind::kBool) return std::string(KindName(kind));
  return std::string(text.substr(0, kMaxDigits)) + (text.size() > kMaxDigits ? "..." : "");
}

bool IsUtf8(std::string_view text) {
  rapidjson::MemoryStream stream(text.data(), text.size());
  for (unsigned code = 0; stream.Tell() < text.size();) {
    if (!rapidjson::UTF8<>::Decode(stream, &code)) return false;
  }
  return true;
}

void AppendJsonString(std::string_view text, std::string& json) {
  const std::string valid = IsUtf8(text) ? std::string(text) : Printable(text);
  rapidjson::StringBuffer buffer;
  rapidjson::Writer<rapidjson::StringBuffer>(buffer).String(valid.data(), valid.size());
  json.append(buffer.GetString(), buffer.GetSize());
}

void AppendJsonNumber(float value, std::string& json) {
  // Most readers parse a double and then narrow it. This is the one float whose shortest digits do
  // not survive being rounded twice.
  constexpr float kMisread = 7.038531e-26F;
  std::abs(value) == kMisread ? AppendFloat<double>(value, json) : AppendFloat(value, json);
}

void AppendJsonNumber(double value, std::string& json) { AppendFloat(value, json); }

void CloseJson(char bracket, std::string& json) {
  if (json.ends_with(',')) json.pop_back();
  json += bracket;
}

}  // namespace sennit::server
