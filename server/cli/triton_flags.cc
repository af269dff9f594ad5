#include "server/cli/triton_flags.h"

#include <algorithm>
#include <map>
#include <optional>
#include <string_view>
#include <tuple>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "graph/core/status.h"

namespace sennit::cli {
namespace {

enum class Treatment : uint8_t {
  // The value goes to `note`, a flag of `sennit serve`: the last one given, or each of them.
  kLastValue,
  kEveryValue,
  // The Boolean sets `note`, a switch of `sennit serve`: as it is, or the other way round.
  kSwitch,
  kOppositeSwitch,
  // `Translator` has a step for it.
  kSpecial,
  kIgnored,
  // Refused with `note`: always, or if it is true.
  kRefused,
  kRefusedIfOn,
};

struct TritonFlag {
  std::string name;
  Treatment treatment = Treatment::kIgnored;
  std::string note;
};

// The one flag of Triton's that takes no value.
constexpr std::string_view kNoAutoComplete = "--disable-auto-complete-config";

std::vector<TritonFlag> TritonFlags() {
  using enum Treatment;
  const std::string use_tokens = "restrict calls with --token-file and --admin-token-file";
  std::vector<TritonFlag> flags = {
      {"--model-repository", kEveryValue, "--model-repository"},
      {"--model-store", kEveryValue, "--model-repository"},
      {"--load-model", kEveryValue, "--load-model"},
      {"--model-control-mode", kSpecial},
      {"--repository-poll-secs", kLastValue, "--poll-interval"},
      {"--exit-timeout-secs", kLastValue, "--shutdown-grace"},
      {"--grpc-port", kLastValue, "--grpc-port"},
      {"--http-port", kLastValue, "--http-port"},
      {"--metrics-port", kLastValue, "--metrics-port"},
      {"--grpc-address", kLastValue, "--grpc-host"},
      {"--http-address", kLastValue, "--http-host"},
      {"--metrics-address", kLastValue, "--metrics-host"},
      {"--strict-readiness", kSwitch, "--strict-readiness"},
      {"--exit-on-error", kSwitch, "--exit-on-error"},
      {"--allow-client-shm", kSwitch, "--allow-shared-memory"},
      {"--allow-grpc", kOppositeSwitch, "--no-grpc"},
      {"--allow-http", kOppositeSwitch, "--no-http"},
      {"--allow-metrics", kOppositeSwitch, "--no-metrics"},
      {"--grpc-use-ssl", kSpecial},
      {"--grpc-use-ssl-mutual", kSpecial},
      {"--grpc-server-cert", kSpecial},
      {"--grpc-server-key", kSpecial},
      {"--grpc-root-cert", kSpecial},
      {"--log-verbose", kSpecial},
      {"--log-format", kSpecial},
      {"--cache-config", kSpecial},
      {"--response-cache-byte-size", kSpecial},
      {"--http-restricted-api", kRefused, use_tokens},
      {"--grpc-restricted-protocol", kRefused, use_tokens},
      {"--model-config-name", kRefused, "a model has one config, config.pbtxt"},
      {"--model-namespacing", kRefusedIfOn, "give each model a name of its own"},
      {"--allow-sagemaker", kRefusedIfOn, "there are no SageMaker routes"},
      {"--allow-vertex-ai", kRefusedIfOn, "there are no Vertex AI routes"},
  };
  constexpr const char* kIgnoredNames =
      "allow-cpu-metrics allow-gpu-metrics backend-config backend-directory "
      "buffer-manager-thread-count cache-directory cuda-memory-pool-byte-size "
      "cuda-virtual-address-size disable-auto-complete-config enable-peer-access "
      "grpc-header-forward-pattern grpc-http2-max-ping-strikes grpc-http2-max-pings-without-data "
      "grpc-http2-min-recv-ping-interval-without-data grpc-infer-allocation-pool-size "
      "grpc-infer-response-compression-level grpc-infer-thread-count grpc-keepalive-time "
      "grpc-keepalive-permit-without-calls grpc-keepalive-timeout grpc-max-connection-age "
      "grpc-max-connection-age-grace grpc-max-response-pool-size host-policy "
      "http-header-forward-pattern http-max-input-size http-thread-count id log-error log-file "
      "log-info log-warning metrics-config metrics-interval-ms min-supported-compute-capability "
      "model-load-gpu-limit model-load-retry-count model-load-thread-count "
      "pinned-memory-pool-byte-size rate-limit rate-limit-resource repoagent-directory "
      "reuse-grpc-port reuse-http-port sagemaker-port sagemaker-safe-port-range "
      "sagemaker-thread-count strict-model-config trace-config trace-count trace-file trace-level "
      "trace-log-frequency trace-rate vertex-ai-default-model vertex-ai-port "
      "vertex-ai-thread-count";
  for (const absl::string_view name : absl::StrSplit(kIgnoredNames, ' ')) {
    flags.push_back({"--" + std::string(name)});
  }
  return flags;
}

absl::StatusOr<bool> ParseSwitch(const std::string& name, const std::string& value) {
  const std::string word = absl::AsciiStrToLower(value);
  if (word == "true" || word == "on" || word == "1") return true;
  if (word == "false" || word == "off" || word == "0") return false;
  return Invalid("%s: expected true or false, not '%s'", name, value);
}

class Translator {
 public:
  // Null for an argument that passes through.
  const TritonFlag* Find(const std::string& name, bool is_serve_flag) const {
    const auto exact = std::ranges::find(flags_, name, &TritonFlag::name);
    if (exact != flags_.end()) return &*exact;
    if (is_serve_flag || !name.starts_with("--")) return nullptr;
    const auto begins = [&](const TritonFlag& flag) { return flag.name.starts_with(name); };
    if (std::ranges::count_if(flags_, begins) != 1) return nullptr;
    return &*std::ranges::find_if(flags_, begins);
  }

  void PassThrough(const std::string& argument) { result_.arguments.push_back(argument); }

  absl::Status Take(const TritonFlag& flag, const std::string& value) {
    using enum Treatment;
    const auto& [name, treatment, note] = flag;
    bool on = true;
    if (treatment == kSwitch || treatment == kOppositeSwitch || treatment == kRefusedIfOn) {
      SENNIT_ASSIGN_OR_RETURN(on, ParseSwitch(name, value));
    }
    switch (treatment) {
      case kLastValue:
        settings_[note] = value;
        break;
      case kEveryValue:
        result_.arguments.insert(result_.arguments.end(), {note, value});
        break;
      case kSwitch:
      case kOppositeSwitch:
        Switch(note, on == (treatment == kSwitch));
        break;
      case kSpecial:
        special_[name] = value;
        break;
      case kIgnored:
        Ignore(name);
        break;
      case kRefused:
      case kRefusedIfOn:
        if (on) return Invalid("%s is not supported; %s", name, note);
    }
    return absl::OkStatus();
  }

  absl::StatusOr<TranslatedFlags> Finish() && {
    if (const auto mode = Special("--model-control-mode")) {
      settings_["--model-control-mode"] = absl::AsciiStrToLower(*mode);
    }
    // Triton's metrics follow its REST port.
    if (settings_.contains("--http-host")) {
      settings_.try_emplace("--metrics-host", settings_["--http-host"]);
    }
    SENNIT_RETURN_IF_ERROR(TranslateTls());
    SENNIT_RETURN_IF_ERROR(TranslateLog());
    TranslateCache();
    for (const auto& [name, value] : settings_)
      result_.arguments.push_back(absl::StrFormat("%s=%s", name, value));
    return std::move(result_);
  }

 private:
  std::optional<std::string> Special(const std::string& name) const {
    const auto found = special_.find(name);
    return found == special_.end() ? std::nullopt : std::optional(found->second);
  }

  void Switch(const std::string& name, bool on) { settings_[name] = on ? "true" : "false"; }

  void Ignore(const std::string& name) {
    if (std::ranges::count(result_.ignored, name) == 0) result_.ignored.push_back(name);
  }

  absl::StatusOr<bool> SpecialSwitch(const std::string& name) const {
    return ParseSwitch(name, Special(name).value_or("false"));
  }

  // Triton's TLS covers gRPC alone.
  absl::Status TranslateTls() {
    SENNIT_ASSIGN_OR_RETURN(const bool tls, SpecialSwitch("--grpc-use-ssl"));
    SENNIT_ASSIGN_OR_RETURN(const bool mutual, SpecialSwitch("--grpc-use-ssl-mutual"));
    for (const auto& [theirs, ours, needed] : {std::tuple{"--grpc-root-cert", "--tls-ca", mutual},
                                               {"--grpc-server-cert", "--tls-cert", tls || mutual},
                                               {"--grpc-server-key", "--tls-key", tls || mutual}}) {
      const std::string file = Special(theirs).value_or("");
      if (needed && file.empty()) return Invalid("TLS for gRPC needs %s", theirs);
      if (needed) {
        settings_[ours] = file;
      } else if (!file.empty()) {
        Ignore(theirs);
      }
    }
    if (tls || mutual) Switch("--no-http-tls", true);
    return absl::OkStatus();
  }

  absl::Status TranslateLog() {
    if (const auto text = Special("--log-verbose")) {
      int level = 0;
      if (!absl::SimpleAtoi(*text, &level)) {
        SENNIT_ASSIGN_OR_RETURN(level, ParseSwitch("--log-verbose", *text));
      }
      Switch("--log-verbose", level > 0);
    }
    if (const auto format = Special("--log-format")) {
      settings_["--log-format"] = format == "default" || format == "ISO8601" ? "text" : *format;
    }
    return absl::OkStatus();
  }

  void TranslateCache() {
    std::string size = Special("--response-cache-byte-size").value_or("0");
    if (const auto config = Special("--cache-config")) {
      absl::string_view rest = *config;
      if (absl::ConsumePrefix(&rest, "local,size=")) {
        size = std::string(rest);
      } else {
        Ignore("--cache-config");
      }
    }
    if (size != "0") settings_["--response-cache-size"] = size;
  }

  const std::vector<TritonFlag> flags_ = TritonFlags();
  // The last value of each flag: by its name in `sennit serve`, and by Triton's name.
  std::map<std::string, std::string> settings_;
  std::map<std::string, std::string> special_;
  TranslatedFlags result_;
};

}  // namespace

absl::StatusOr<TranslatedFlags> TranslateTritonFlags(
    std::span<const std::string> arguments,
    absl::FunctionRef<bool(const std::string& flag)> is_serve_flag) {
  Translator translator;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const size_t equals = arguments[i].find('=');
    const std::string name = arguments[i].substr(0, equals);
    const TritonFlag* flag = translator.Find(name, is_serve_flag(name));
    if (flag == nullptr) {
      translator.PassThrough(arguments[i]);
      continue;
    }
    // A switch with no value is on.
    std::string value = "true";
    const bool followed = i + 1 < arguments.size() && !arguments[i + 1].starts_with("--");
    if (equals != std::string::npos) {
      value = arguments[i].substr(equals + 1);
    } else if (followed && flag->name != kNoAutoComplete) {
      value = arguments[++i];
    } else if (flag->treatment == Treatment::kLastValue ||
               flag->treatment == Treatment::kEveryValue) {
      return Invalid("%s needs a value", flag->name);
    }
    SENNIT_RETURN_IF_ERROR(translator.Take(*flag, value));
  }
  return std::move(translator).Finish();
}

}  // namespace sennit::cli
