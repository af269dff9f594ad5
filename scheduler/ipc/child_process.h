// A child process and the socket that it shares with its parent.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "scheduler/ipc/channel.h"
#include "scheduler/options.h"

namespace sennit {

struct ProcessExit {
  // "exited with status 3", "was killed by SIGSEGV".
  std::string Describe() const;
  // It failed by its own doing, as opposed to leaving in good order or being killed from outside.
  bool faulted() const;

  // 0 if it exited.
  int signal = 0;
  int status = 0;
};

class ChildProcess {
 public:
  // The child inherits the standard streams and its end of the socket, and nothing else. It has its
  // own process group, so the terminal's Ctrl-C does not reach it.
  static absl::StatusOr<std::unique_ptr<ChildProcess>> Spawn(const Command& command);

  // The other side: called once by a child, which also takes the name in its `argv[0]`.
  static absl::StatusOr<Channel> ConnectToParent();

  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess() { End(); }

  int pid() const { return pid_; }
  Channel& channel() { return channel_; }

  // Kills the process unless it has ended already, and waits until it is gone.
  ProcessExit End();

 private:
  ChildProcess(int pid, Channel channel) : pid_(pid), channel_(std::move(channel)) {}

  const int pid_;
  Channel channel_;
  std::optional<ProcessExit> exit_;
};

}  // namespace sennit
