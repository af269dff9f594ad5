// A child process and the socket that it shares with its parent.
#pragma once

#include <cstdint>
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
  // It crashed or took too much memory, as opposed to leaving in good order or being told to.
  bool faulted() const;

  // 0 if it exited.
  int signal = 0;
  int status = 0;
  // It got SIGKILL, and the kernel killed a process for memory during its life. Linux tells a
  // parent no more than that.
  bool out_of_memory = false;
};

class ChildProcess {
 public:
  // The child inherits the standard streams and its end of the socket, and nothing else. It has its
  // own process group, so the terminal's Ctrl-C does not reach it. It is killed, even if frozen,
  // when the calling thread ends.
  static absl::StatusOr<std::unique_ptr<ChildProcess>> Spawn(const Command& command);
  // Later children get this descriptor as their standard output and error. -1 undoes it.
  static void SendOutputTo(int descriptor);

  // Whether this process has the socket that `Spawn` gives a child.
  static bool HasParent();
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
  ChildProcess(int pid, Channel channel, int64_t memory_kills)
      : pid_(pid), memory_kills_at_start_(memory_kills), channel_(std::move(channel)) {}

  const int pid_;
  const int64_t memory_kills_at_start_;
  Channel channel_;
  std::optional<ProcessExit> exit_;
};

}  // namespace sennit
