#include "server/config/text.h"

#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/text_format.h>
#include <google/protobuf/util/json_util.h>

#include <algorithm>
#include <vector>

#include "absl/strings/ascii.h"
#include "graph/core/status.h"
#include "server/log.h"

namespace sennit::server {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

struct FirstParseError final : google::protobuf::io::ErrorCollector {
  void AddError(int line, int column, const std::string& message) override {
    status.Update(Invalid("line %d, column %d: %s", line + 1, column + 1, message));
  }

  absl::Status status;
};

absl::Status CheckUtf8(std::string text, const FieldDescriptor& field) {
  std::ranges::replace_if(text, absl::ascii_iscntrl, ' ');
  if (Printable(text) == text) return absl::OkStatus();
  return Invalid("%s \"%s\" is not UTF-8; save the file as UTF-8", field.name(), Printable(text));
}

// The text parser takes any bytes for a string, but clients cannot decode a reply that holds them.
absl::Status CheckStrings(const Message& message) {
  const google::protobuf::Reflection& values = *message.GetReflection();
  std::vector<const FieldDescriptor*> fields;
  values.ListFields(message, &fields);
  for (const FieldDescriptor* field : fields) {
    const bool list = field->is_repeated();
    for (int i = 0; i < (list ? values.FieldSize(message, field) : 1); ++i) {
      if (field->type() == FieldDescriptor::TYPE_MESSAGE) {
        SENNIT_RETURN_IF_ERROR(CheckStrings(list ? values.GetRepeatedMessage(message, field, i)
                                                 : values.GetMessage(message, field)));
      } else if (field->type() == FieldDescriptor::TYPE_STRING) {
        SENNIT_RETURN_IF_ERROR(CheckUtf8(
            list ? values.GetRepeatedString(message, field, i) : values.GetString(message, field),
            *field));
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<inference::ModelConfig> ParseConfigText(const std::string& text) {
  FirstParseError error;
  google::protobuf::TextFormat::Parser parser;
  parser.RecordErrorsTo(&error);
  inference::ModelConfig config;
  if (!parser.ParseFromString(text, &config)) {
    return error.status.ok() ? Invalid("not protobuf text") : error.status;
  }
  SENNIT_RETURN_IF_ERROR(CheckStrings(config));
  return config;
}

absl::StatusOr<inference::ModelConfig> ParseConfigJson(const std::string& json) {
  inference::ModelConfig config;
  const auto status = google::protobuf::util::JsonStringToMessage(json, &config);
  if (status.ok()) return config;
  return Invalid("the config is not JSON with the fields of a config.pbtxt: %s",
                 std::string(status.message()));
}

std::string ConfigText(const inference::ModelConfig& config) {
  google::protobuf::TextFormat::Printer printer;
  printer.SetUseShortRepeatedPrimitives(true);
  printer.SetUseUtf8StringEscaping(true);
  std::string text;
  printer.PrintToString(config, &text);
  return text;
}

}  // namespace sennit::server
