// The server's log, on standard error.
#pragma once

#include <string>
#include <string_view>

namespace sennit::server {

// `text` with control characters and bytes that are not UTF-8 written as \xNN. Names and messages
// come from users, and must not forge a log line, drive a terminal or spoil a protobuf string.
std::string Printable(std::string_view text);

// Each writes one line, made printable.
void LogInfo(std::string_view message);
void LogWarning(std::string_view message);
void LogError(std::string_view message);
// `LogWarning`, unless the same message came within the last minute, written or not.
void LogWarningOnce(const std::string& message);

}  // namespace sennit::server
