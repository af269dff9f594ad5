#include "server/repository/model_config.h"

#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/text_format.h>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "graph/core/status.h"
#include "proto/model_config.pb.h"
#include "server/repository/layout.h"

namespace sennit::server {
namespace {

struct FirstParseError final : google::protobuf::io::ErrorCollector {
  void AddError(int line, int /*column*/, const std::string& message) override {
    status.Update(Invalid("line %d: %s", line + 1, message));
  }

  absl::Status status;
};

absl::Status ApplyParameter(const std::string& key, const std::string& value,
                            ModelOptions& options) {
  if (key == "sennit.precision") {
    SENNIT_ASSIGN_OR_RETURN(options.execution.precision, ParsePrecision(value));
  } else if (key == "sennit.winograd") {
    if (!absl::SimpleAtob(value, &options.execution.winograd)) {
      return Invalid("expected true or false, got '%s'", value);
    }
  } else if (key == "sennit.disabled_passes") {
    options.disabled_passes = absl::StrSplit(value, absl::ByAnyChar(", "), absl::SkipEmpty());
  } else if (key.starts_with("sennit.")) {
    return Invalid("expected sennit.precision, sennit.winograd or sennit.disabled_passes");
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status ApplyModelConfig(const std::filesystem::path& file, ModelOptions& options) {
  SENNIT_ASSIGN_OR_RETURN(const std::string text, ReadText(file));
  FirstParseError error;
  google::protobuf::TextFormat::Parser parser;
  parser.AllowUnknownField(true);
  parser.SetRecursionLimit(100);
  parser.RecordErrorsTo(&error);
  inference::ModelConfig config;
  if (!parser.ParseFromString(text, &config)) return WithContext(error.status, "config.pbtxt");
  for (const auto& [key, value] : config.parameters()) {
    SENNIT_RETURN_IF_ERROR(WithContext(ApplyParameter(key, value.string_value(), options),
                                       absl::StrFormat("config.pbtxt: parameter '%s'", key)));
  }
  return absl::OkStatus();
}

}  // namespace sennit::server
