#include "server/repository/model_config.h"

#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/text_format.h>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "graph/core/status.h"
#include "proto/model_config.pb.h"
#include "scheduler/devices.h"
#include "server/repository/layout.h"

namespace sennit::server {
namespace {

struct FirstParseError final : google::protobuf::io::ErrorCollector {
  void AddError(int line, int /*column*/, const std::string& message) override {
    status.Update(Invalid("line %d: %s", line + 1, message));
  }
  // The parser warns of each unknown field.
  void AddWarning(int /*line*/, int /*column*/, const std::string& /*message*/) override {
    skipped_a_field = true;
  }

  absl::Status status;
  bool skipped_a_field = false;
};

// The text parser skips unknown fields, except for two forms of list that Triton's configs are full
// of. So `step [` becomes `step: [`, and `shape: [ ]` becomes `shape: { }`, on the same lines.
std::string WithSkippableLists(const std::string& text, FirstParseError& error) {
  using google::protobuf::io::Tokenizer;
  google::protobuf::io::ArrayInputStream stream(text.data(), static_cast<int>(text.size()));
  Tokenizer tokens(&stream, &error);
  tokens.set_comment_style(Tokenizer::SH_COMMENT_STYLE);
  tokens.set_allow_f_after_float(true);
  std::string result;
  while (tokens.Next()) {
    const Tokenizer::Token& previous = tokens.previous();
    const Tokenizer::Token& token = tokens.current();
    const bool ends_empty_list = previous.text == "[" && token.text == "]";
    if (ends_empty_list) result.back() = '{';
    if (previous.type == Tokenizer::TYPE_IDENTIFIER && token.text == "[") result += ':';
    result.append(token.line - previous.line, '\n').append(" ");
    result += ends_empty_list ? "}" : token.text;
  }
  return result;
}

absl::StatusOr<std::vector<int>> ParseDeviceNumbers(const std::string& text) {
  const std::vector<std::string> words = absl::StrSplit(text, ',');
  std::vector<int> numbers;
  for (const std::string& word : words) {
    if (absl::SimpleAtoi(word, &numbers.emplace_back()) && numbers.back() >= 0) continue;
    return Invalid("expected device numbers such as 0,1, got '%s'", text);
  }
  return numbers;
}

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
  } else if (key == "sennit.backend") {
    if (value != "auto" && value != "cpu" && value != "opencl") {
      return Invalid("expected auto, cpu or opencl, got '%s'", value);
    }
    options.backend = TargetOfBackend(value);
  } else if (key == "sennit.devices") {
    SENNIT_ASSIGN_OR_RETURN(options.devices, ParseDeviceNumbers(value));
  } else {
    return Invalid(
        "expected sennit.precision, sennit.winograd, sennit.disabled_passes, "
        "sennit.backend or sennit.devices");
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<bool> ApplyModelConfig(const std::filesystem::path& file, ModelOptions& options) {
  SENNIT_ASSIGN_OR_RETURN(const std::string text, ReadText(file));
  FirstParseError error;
  google::protobuf::TextFormat::Parser parser;
  parser.AllowUnknownField(true);
  parser.SetRecursionLimit(100);
  parser.RecordErrorsTo(&error);
  inference::ModelConfig config;
  if (!parser.ParseFromString(WithSkippableLists(text, error), &config) || !error.status.ok()) {
    return WithContext(error.status, "config.pbtxt");
  }
  bool all_applied = !error.skipped_a_field;
  for (const auto& [key, value] : config.parameters()) {
    if (!absl::StartsWithIgnoreCase(key, "sennit.")) {
      all_applied = false;
      continue;
    }
    SENNIT_RETURN_IF_ERROR(WithContext(ApplyParameter(key, value.string_value(), options),
                                       absl::StrFormat("config.pbtxt: parameter '%s'", key)));
  }
  config.clear_parameters();
  return all_applied && config.ByteSizeLong() == 0;
}

}  // namespace sennit::server
