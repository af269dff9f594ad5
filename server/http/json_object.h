// Writing a JSON object, member by member.
#pragma once

#include <concepts>
#include <optional>
#include <ranges>
#include <string>
#include <string_view>

#include "server/http/json.h"

namespace sennit::server {

class JsonObject {
 public:
  // `value` is text, a number, a bool, an object, or a range or `std::optional` of values.
  template <typename Value>
  JsonObject& Add(std::string_view key, const Value& value) {
    return AddWritten(key, Write(value));
  }
  JsonObject& AddWritten(std::string_view key, std::string_view json) {
    AppendJsonString(key, members_);
    members_.append(":").append(json).append(",");
    return *this;
  }

  template <typename Value>
  static std::string Write(const Value& value) {
    std::string json;
    if constexpr (std::same_as<Value, JsonObject>) {
      json = value.members_;
      CloseJson('}', json);
    } else if constexpr (std::convertible_to<Value, std::string_view>) {
      AppendJsonString(value, json);
    } else if constexpr (std::same_as<Value, bool>) {
      json = value ? "true" : "false";
    } else if constexpr (std::integral<Value>) {
      json = std::to_string(value);
    } else if constexpr (std::floating_point<Value>) {
      AppendJsonNumber(value, json);
    } else if constexpr (std::ranges::range<Value>) {
      json = "[";
      for (const auto& item : value) json.append(Write(item)).append(",");
      CloseJson(']', json);
    } else {
      json = value ? Write(*value) : "null";
    }
    return json;
  }

 private:
  // Each is followed by a comma.
  std::string members_ = "{";
};

}  // namespace sennit::server
