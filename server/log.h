// The server's log, on standard error. Thread-safe.
#pragma once

#include <chrono>
#include <string>
#include <string_view>

#include "absl/status/status.h"

namespace sennit::server {

// For the whole process. `json`: an object a line, in place of text. `verbose`: every request.
void ConfigureLog(bool json, bool verbose);

// `text` with control characters and bytes that are not UTF-8 written as \xNN. Names and messages
// come from users, and must not forge a log line, drive a terminal or spoil a protobuf string.
std::string Printable(std::string_view text);

// Each writes one line, made printable.
void LogInfo(std::string_view message);
void LogWarning(std::string_view message);
void LogError(std::string_view message);
// For what a peer can cause at will. It is dropped if the same message came within the last minute,
// written or not, or if too many others did.
void LogWarningOnce(const std::string& message);
// The error that ends the program.
void LogFatal(std::string_view message);

// An inference request that has been answered.
struct RequestRecord {
  // The client's. If it is empty, the line gets a generated one.
  std::string_view id;
  std::string_view model;
  std::string_view version;
  absl::Status status;
  std::chrono::nanoseconds time{};
};

// Writes every failure that is the server's fault, a sample of refusals for want of room or time,
// and the rest only if the log is verbose. Returns the id in the line, or nothing if it wrote none.
std::string LogRequest(const RequestRecord& request);

}  // namespace sennit::server
