#include "server/library_log.h"

#include <google/protobuf/stubs/logging.h>
#include <grpc/support/log.h>
#include <sys/socket.h>

#include <array>
#include <string>
#include <utility>

#include "graph/core/status.h"
#include "scheduler/ipc/child_process.h"
#include "server/log.h"

namespace sennit::server {
namespace {

void LogLinesFrom(int socket) {
  std::array<char, 4096> chunk{};
  std::string line;
  const auto flush = [&] {
    if (!line.empty()) LogWarning("a worker printed: " + std::exchange(line, {}));
  };
  for (ssize_t size = 0;
       (size = TEMP_FAILURE_RETRY(read(socket, chunk.data(), chunk.size()))) > 0;) {
    for (const char byte : std::string_view(chunk.data(), size)) {
      if (byte != '\n') line += byte;
      if (byte == '\n' || line.size() == chunk.size() / 2) flush();
    }
  }
  flush();
}

}  // namespace

void ForwardLibraryLogs() {
  gpr_set_log_function([](gpr_log_func_args* line) {
    if (line->severity == GPR_LOG_SEVERITY_ERROR) {
      LogWarningOnce(std::string("gRPC: ") + line->message);
    }
  });
  google::protobuf::SetLogHandler(
      [](google::protobuf::LogLevel /*level*/, const char* /*file*/, int /*line*/,
         const std::string& message) { LogWarningOnce("Protobuf: " + message); });
}

absl::StatusOr<std::unique_ptr<ChildOutputLog>> ChildOutputLog::Start() {
  // Unlike a pipe, a socket can be ended while some grandchild still holds it.
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return SystemError("making a socket for workers' output");
  }
  return std::unique_ptr<ChildOutputLog>(
      new ChildOutputLog(FileDescriptor(ends[0]), FileDescriptor(ends[1])));
}

ChildOutputLog::ChildOutputLog(FileDescriptor ours, FileDescriptor theirs)
    : ours_(std::move(ours)), theirs_(std::move(theirs)), reader_(LogLinesFrom, ours_.get()) {
  ChildProcess::SendOutputTo(theirs_.get());
}

ChildOutputLog::~ChildOutputLog() {
  ChildProcess::SendOutputTo(-1);
  shutdown(theirs_.get(), SHUT_WR);
}

}  // namespace sennit::server
