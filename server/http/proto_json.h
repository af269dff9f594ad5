// The protocol's messages as Triton's REST replies spell them, which is not Protocol Buffers' own
// JSON: fields keep their snake_case names and their default values, and 64-bit integers are
// numbers. A field that can be unset, as a message can, is left out when it is.
#pragma once

#include <google/protobuf/message.h>

#include <map>
#include <string>

namespace sennit::server {

void AppendJsonMessage(const google::protobuf::Message& message, std::string& json);

// An OpenAPI reference to the schema of what `AppendJsonMessage` writes for `type`. Adds that
// schema, and those that it uses, to `schemas` by name.
std::string ReferToSchema(const google::protobuf::Descriptor& type,
                          std::map<std::string, std::string>& schemas);

}  // namespace sennit::server
