#include "server/http/proto_json.h"

#include <google/protobuf/descriptor.h>
#include <google/protobuf/reflection.h>

#include <utility>

#include "absl/strings/str_format.h"
#include "server/http/json.h"

namespace sennit::server {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

// `index` is for a repeated field.
void AppendValue(const Message& message, const FieldDescriptor* field, int index,
                 std::string& json) {
  using google::protobuf::Reflection;
  const Reflection& reflection = *message.GetReflection();
  const auto get = [&](auto single, auto repeated) {
    return field->is_repeated() ? (reflection.*repeated)(message, field, index)
                                : (reflection.*single)(message, field);
  };
  switch (field->cpp_type()) {
    case FieldDescriptor::CPPTYPE_INT32:
      json += std::to_string(get(&Reflection::GetInt32, &Reflection::GetRepeatedInt32));
      break;
    case FieldDescriptor::CPPTYPE_INT64:
      json += std::to_string(get(&Reflection::GetInt64, &Reflection::GetRepeatedInt64));
      break;
    case FieldDescriptor::CPPTYPE_UINT32:
      json += std::to_string(get(&Reflection::GetUInt32, &Reflection::GetRepeatedUInt32));
      break;
    case FieldDescriptor::CPPTYPE_UINT64:
      json += std::to_string(get(&Reflection::GetUInt64, &Reflection::GetRepeatedUInt64));
      break;
    case FieldDescriptor::CPPTYPE_DOUBLE:
      AppendJsonNumber(get(&Reflection::GetDouble, &Reflection::GetRepeatedDouble), json);
      break;
    case FieldDescriptor::CPPTYPE_FLOAT:
      AppendJsonNumber(get(&Reflection::GetFloat, &Reflection::GetRepeatedFloat), json);
      break;
    case FieldDescriptor::CPPTYPE_BOOL:
      json += get(&Reflection::GetBool, &Reflection::GetRepeatedBool) ? "true" : "false";
      break;
    case FieldDescriptor::CPPTYPE_ENUM:
      AppendJsonString(get(&Reflection::GetEnum, &Reflection::GetRepeatedEnum)->name(), json);
      break;
    case FieldDescriptor::CPPTYPE_STRING:
      AppendJsonString(get(&Reflection::GetString, &Reflection::GetRepeatedString), json);
      break;
    case FieldDescriptor::CPPTYPE_MESSAGE:
      AppendJsonMessage(field->is_repeated() ? reflection.GetRepeatedMessage(message, field, index)
                                             : reflection.GetMessage(message, field),
                        json);
      break;
  }
}

// Sorted by key, since a map has no order of its own.
void AppendMap(const Message& message, const FieldDescriptor* field, std::string& json) {
  std::map<std::string, std::string> entries;
  for (const Message& entry :
       message.GetReflection()->GetRepeatedFieldRef<Message>(message, field)) {
    std::string key;
    AppendValue(entry, field->message_type()->map_key(), 0, key);
    if (!key.starts_with('"')) key = absl::StrFormat(R"("%s")", key);
    AppendValue(entry, field->message_type()->map_value(), 0, entries[key]);
  }
  json += '{';
  for (const auto& [key, value] : entries) absl::StrAppendFormat(&json, "%s:%s,", key, value);
  CloseJson('}', json);
}

void AppendField(const Message& message, const FieldDescriptor* field, std::string& json) {
  if (field->is_map()) {
    AppendMap(message, field, json);
  } else if (field->is_repeated()) {
    json += '[';
    for (int i = 0; i < message.GetReflection()->FieldSize(message, field); ++i) {
      AppendValue(message, field, i, json);
      json += ',';
    }
    CloseJson(']', json);
  } else {
    AppendValue(message, field, 0, json);
  }
}

std::string ValueSchema(const FieldDescriptor& field, std::map<std::string, std::string>& schemas) {
  switch (field.cpp_type()) {
    case FieldDescriptor::CPPTYPE_MESSAGE:
      return ReferToSchema(*field.message_type(), schemas);
    case FieldDescriptor::CPPTYPE_ENUM: {
      std::string schema = R"({"type":"string","enum":[)";
      for (int i = 0; i < field.enum_type()->value_count(); ++i) {
        absl::StrAppendFormat(&schema, R"("%s",)", field.enum_type()->value(i)->name());
      }
      CloseJson(']', schema);
      return schema + "}";
    }
    case FieldDescriptor::CPPTYPE_STRING:
      return R"({"type":"string"})";
    case FieldDescriptor::CPPTYPE_BOOL:
      return R"({"type":"boolean"})";
    case FieldDescriptor::CPPTYPE_FLOAT:
    case FieldDescriptor::CPPTYPE_DOUBLE:
      return R"({"type":"number"})";
    default:
      return R"({"type":"integer","format":"int64"})";
  }
}

std::string FieldSchema(const FieldDescriptor& field, std::map<std::string, std::string>& schemas) {
  if (field.is_map()) {
    return absl::StrFormat(R"({"type":"object","additionalProperties":%s})",
                           ValueSchema(*field.message_type()->map_value(), schemas));
  }
  std::string value = ValueSchema(field, schemas);
  return field.is_repeated() ? absl::StrFormat(R"({"type":"array","items":%s})", value)
                             : std::move(value);
}

}  // namespace

void AppendJsonMessage(const Message& message, std::string& json) {
  const google::protobuf::Descriptor& type = *message.GetDescriptor();
  json += '{';
  for (int i = 0; i < type.field_count(); ++i) {
    const FieldDescriptor* field = type.field(i);
    if (field->has_presence() && !message.GetReflection()->HasField(message, field)) continue;
    absl::StrAppendFormat(&json, R"("%s":)", field->name());
    AppendField(message, field, json);
    json += ',';
  }
  CloseJson('}', json);
}

std::string ReferToSchema(const google::protobuf::Descriptor& type,
                          std::map<std::string, std::string>& schemas) {
  const std::string name = type.full_name().substr(type.file()->package().size() + 1);
  if (const auto [entry, is_new] = schemas.try_emplace(name); is_new) {
    std::string schema = R"({"type":"object","properties":{)";
    for (int i = 0; i < type.field_count(); ++i) {
      absl::StrAppendFormat(&schema, R"("%s":%s,)", type.field(i)->name(),
                            FieldSchema(*type.field(i), schemas));
    }
    CloseJson('}', schema);
    entry->second = schema + "}";
  }
  return absl::StrFormat(R"({"$ref":"#/components/schemas/%s"})", name);
}

}  // namespace sennit::server
