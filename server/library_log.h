// Brings what libraries and child processes print into the log, in its format.
#pragma once

#include <memory>
#include <thread>

#include "absl/status/statusor.h"
#include "scheduler/ipc/file_descriptor.h"

namespace sennit::server {

// Sends gRPC's and Protobuf's errors to `LogWarningOnce`. Their traces are dropped: they show
// headers, and so tokens.
void ForwardLibraryLogs();

// While it lives, each line that a new child process prints becomes a warning. One per process.
class ChildOutputLog {
 public:
  static absl::StatusOr<std::unique_ptr<ChildOutputLog>> Start();
  // Logs what has been printed so far.
  ~ChildOutputLog();

 private:
  ChildOutputLog(FileDescriptor ours, FileDescriptor theirs);

  FileDescriptor ours_;
  FileDescriptor theirs_;
  std::jthread reader_;
};

}  // namespace sennit::server
