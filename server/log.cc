#include "server/log.h"

#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>

#include <array>
#include <bit>
#include <chrono>
#include <map>
#include <mutex>

#include "absl/strings/str_format.h"

namespace sennit::server {
namespace {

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

void Log(spdlog::level::level_enum level, std::string_view message) {
  static const std::shared_ptr<spdlog::logger> logger = [] {
    auto made = spdlog::stderr_color_mt("sennit");
    made->set_pattern("%Y-%m-%d %H:%M:%S.%e %^%l%$ %v");
    return made;
  }();
  const std::string line = Printable(message);
  logger->log(level, spdlog::string_view_t(line));
}

}  // namespace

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

void LogInfo(std::string_view message) { Log(spdlog::level::info, message); }
void LogWarning(std::string_view message) { Log(spdlog::level::warn, message); }
void LogError(std::string_view message) { Log(spdlog::level::err, message); }

void LogWarningOnce(const std::string& message) {
  using Clock = std::chrono::steady_clock;
  constexpr size_t kMostRemembered = 64;
  static std::mutex mutex;
  // Never destroyed, as gRPC's threads may log while the process exits.
  static auto* const last_seen = new std::map<std::string, Clock::time_point>;
  const Clock::time_point now = Clock::now();
  const std::lock_guard lock(mutex);
  std::erase_if(*last_seen,
                [&](const auto& seen) { return now - seen.second > std::chrono::minutes(1); });
  if (last_seen->size() > kMostRemembered) last_seen->clear();
  if (last_seen->insert_or_assign(message, now).second) LogWarning(message);
}

}  // namespace sennit::server
