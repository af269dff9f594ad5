#include "server/log.h"

#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>

#include <array>
#include <atomic>
#include <bit>
#include <map>
#include <mutex>
#include <optional>
#include <random>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "server/metrics/failure_reason.h"

namespace sennit::server {
namespace {

using LogClock = std::chrono::steady_clock;

// In bytes, before escaping. Callers choose all of these.
constexpr size_t kLongestLoggedName = 128;
constexpr size_t kLongestLoggedMessage = 4096;

// The bytes in the first character of `text`, or 0 if it is malformed or a control character.
size_t PrintableLength(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text.front());
  if (lead < 0x80) return lead >= 0x20 && lead != 0x7f ? 1 : 0;
  const size_t length = std::countl_one(lead);
  if (length < 2 || length > 4 || length > text.size()) return 0;
  char32_t code = lead & (0x7fU >> length);
  for (const char byte : text.substr(1, length - 1)) {
    if ((byte & 0xc0) != 0x80) return 0;
    code = (code << 6) | (byte & 0x3f);
  }
  // By length. Lower codes are overlong forms, or the C1 controls.
  constexpr std::array<char32_t, 5> kLowest = {0, 0, 0xa0, 0x800, 0x10000};
  const bool surrogate = code >= 0xd800 && code <= 0xdfff;
  return code >= kLowest[length] && code <= 0x10ffff && !surrogate ? length : 0;
}

std::string Abridged(std::string_view text, size_t longest) {
  return Printable(text.substr(0, longest)) + (text.size() > longest ? "..." : "");
}

// Printable text as a JSON string.
std::string Quoted(const std::string& text) {
  return '"' + absl::StrReplaceAll(text, {{"\\", "\\\\"}, {"\"", "\\\""}}) + '"';
}

// Admits a few lines a minute.
class Allowance {
 public:
  // Nothing if the line must be dropped; else how many were dropped since the last one.
  std::optional<uint64_t> Take() {
    constexpr int kLinesPerMinute = 20;
    const std::lock_guard lock(mutex_);
    if (const auto now = LogClock::now(); now >= renewal_) {
      renewal_ = now + std::chrono::minutes(1);
      left_ = kLinesPerMinute;
    }
    if (left_ == 0) {
      ++dropped_;
      return std::nullopt;
    }
    --left_;
    return std::exchange(dropped_, 0);
  }

 private:
  std::mutex mutex_;
  LogClock::time_point renewal_;
  int left_ = 0;
  uint64_t dropped_ = 0;
};

// Names, and values in JSON.
using LogFields = std::vector<std::pair<const char*, std::string>>;

struct Log {
  // Never destroyed, as gRPC's threads may log while the process exits.
  static Log& Get() {
    static auto* const log = new Log;
    return *log;
  }

  Log() { Configure(false, false); }

  void Configure(bool as_json, bool every_request) {
    json = as_json;
    verbose = every_request;
    if (json) {
      logger.set_pattern(R"({"time":"%Y-%m-%dT%H:%M:%S.%eZ","level":"%l",%v})",
                         spdlog::pattern_time_type::utc);
    } else {
      logger.set_pattern("%Y-%m-%d %H:%M:%S.%e %^%l%$ %v");
    }
  }

  void Write(spdlog::level::level_enum level, std::string_view message,
             const LogFields& fields = {}, uint64_t dropped = 0) {
    std::string line = Abridged(message, kLongestLoggedMessage);
    if (json) line = R"("message":)" + Quoted(line);
    const auto add = [&](const char* name, const auto& value) {
      json ? absl::StrAppend(&line, ",\"", name, "\":", value)
           : absl::StrAppend(&line, " ", name, "=", value);
    };
    for (const auto& [name, value] : fields) add(name, value);
    if (dropped > 0) add("dropped_lines", dropped);
    logger.log(level, spdlog::string_view_t(line));
  }

  // Whether it is the first of its kind for a minute.
  bool IsNews(const std::string& message) {
    constexpr size_t kMostRemembered = 64;
    const auto now = LogClock::now();
    const std::lock_guard lock(mutex);
    std::erase_if(last_seen,
                  [&](const auto& seen) { return now - seen.second > std::chrono::minutes(1); });
    if (last_seen.size() > kMostRemembered) last_seen.clear();
    return last_seen.insert_or_assign(message.substr(0, kLongestLoggedMessage), now).second;
  }

  spdlog::logger logger{"sennit", std::make_shared<spdlog::sinks::stderr_color_sink_mt>()};
  std::atomic<bool> json;
  std::atomic<bool> verbose;
  Allowance warnings;
  Allowance rejections;
  std::mutex mutex;
  std::map<std::string, LogClock::time_point> last_seen;
};

// The random part tells apart the servers and restarts that write to one log.
std::string NewRequestId() {
  static const uint32_t process = std::random_device()();
  static std::atomic<uint64_t> count;
  return absl::StrFormat("%08x-%d", process, ++count);
}

std::string WriteRequest(spdlog::level::level_enum level, const RequestRecord& request,
                         uint64_t dropped = 0) {
  std::string id = request.id.empty() ? NewRequestId() : Abridged(request.id, kLongestLoggedName);
  LogFields fields = {{"request_id", Quoted(id)},
                      {"model", Quoted(Abridged(request.model, kLongestLoggedName))},
                      {"version", Quoted(Abridged(request.version, kLongestLoggedName))},
                      {"status", Quoted(absl::StatusCodeToString(request.status.code()))},
                      {"duration_us", absl::StrCat(request.time / std::chrono::microseconds(1))}};
  if (!request.status.ok()) {
    fields.emplace_back(
        "error", Quoted(Abridged(std::string(request.status.message()), kLongestLoggedMessage)));
  }
  Log::Get().Write(level, "request", fields, dropped);
  return id;
}

}  // namespace

void ConfigureLog(bool json, bool verbose) { Log::Get().Configure(json, verbose); }

std::string Printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const size_t length = PrintableLength(text);
    if (length == 0) {
      absl::StrAppendFormat(&result, "\\x%02x", static_cast<unsigned char>(text.front()));
    } else {
      result += text.substr(0, length);
    }
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return result;
}

void LogInfo(std::string_view message) { Log::Get().Write(spdlog::level::info, message); }
void LogWarning(std::string_view message) { Log::Get().Write(spdlog::level::warn, message); }
void LogError(std::string_view message) { Log::Get().Write(spdlog::level::err, message); }

void LogWarningOnce(const std::string& message) {
  Log& log = Log::Get();
  if (!log.IsNews(message)) return;
  if (const auto dropped = log.warnings.Take())
    log.Write(spdlog::level::warn, message, {}, *dropped);
}

void LogFatal(std::string_view message) {
  if (Log::Get().json) return LogError(message);
  absl::FPrintF(stderr, "sennit: %s\n", Printable(message));
}

std::string LogRequest(const RequestRecord& request) {
  Log& log = Log::Get();
  const FailureReason reason = ReasonFor(request.status.code());
  if (!request.status.ok() && reason == FailureReason::kBackend) {
    return WriteRequest(spdlog::level::err, request);
  }
  if (reason == FailureReason::kRejected) {
    const std::optional<uint64_t> dropped = log.verbose ? 0 : log.rejections.Take();
    return dropped ? WriteRequest(spdlog::level::warn, request, *dropped) : "";
  }
  return log.verbose ? WriteRequest(spdlog::level::info, request) : "";
}

}  // namespace sennit::server
