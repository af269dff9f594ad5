#include "scheduler/ipc/child_process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <fstream>
#include <vector>

#include "graph/core/status.h"

namespace sennit {
namespace {

constexpr int kParentSocket = 3;

std::atomic<int> children_output = -1;

// Returns an error number.
int SpawnWithSocket(const Command& command, int socket, pid_t& pid) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  if (const int output = children_output; output >= 0) {
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
  }
  posix_spawn_file_actions_adddup2(&actions, socket, kParentSocket);
  posix_spawn_file_actions_addclosefrom_np(&actions, kParentSocket + 1);

  // A front end blocks the signals that it waits for, and a child would inherit that.
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETPGROUP);

  std::vector<std::string> arguments = command.arguments;
  std::vector<char*> argv;
  argv.reserve(arguments.size() + 1);
  for (std::string& argument : arguments) argv.push_back(argument.data());
  argv.push_back(nullptr);
  const int error =
      posix_spawn(&pid, command.program.c_str(), &actions, &attributes, argv.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  return error;
}

// How many processes the kernel has killed for memory, at a cgroup's limit or the machine's.
int64_t MemoryKills() {
  std::ifstream counters("/proc/vmstat");
  for (std::string word; counters >> word && word != "oom_kill";) {
  }
  int64_t kills = 0;
  counters >> kills;
  return kills;
}

}  // namespace

std::string ProcessExit::Describe() const {
  if (signal == 0) return absl::StrFormat("exited with status %d", status);
  if (out_of_memory) return "was killed by SIGKILL, probably for lack of memory";
  const char* name = sigabbrev_np(signal);
  return name != nullptr ? absl::StrFormat("was killed by SIG%s", name)
                         : absl::StrFormat("was killed by signal %d", signal);
}

bool ProcessExit::faulted() const {
  return status != 0 || out_of_memory || signal == SIGSEGV || signal == SIGBUS ||
         signal == SIGILL || signal == SIGFPE || signal == SIGABRT || signal == SIGTRAP;
}

absl::StatusOr<std::unique_ptr<ChildProcess>> ChildProcess::Spawn(const Command& command) {
  SENNIT_ASSIGN_OR_RETURN(auto ends, Channel::SocketPair());
  const int64_t memory_kills = MemoryKills();
  pid_t pid = 0;
  errno = SpawnWithSocket(command, ends.second.get(), pid);
  if (errno != 0) return SystemError("starting " + command.program.string());
  return std::unique_ptr<ChildProcess>(
      new ChildProcess(pid, Channel(std::move(ends.first)), memory_kills));
}

void ChildProcess::SendOutputTo(int descriptor) { children_output = descriptor; }

bool ChildProcess::HasParent() {
  struct stat file{};
  return fstat(kParentSocket, &file) == 0 && S_ISSOCK(file.st_mode);
}

absl::StatusOr<Channel> ChildProcess::ConnectToParent() {
  if (!HasParent()) {
    return absl::FailedPreconditionError("this command is started by a server, not by hand");
  }
  fcntl(kParentSocket, F_SETFD, FD_CLOEXEC);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  // Otherwise a program started as /proc/self/exe is called "exe".
  prctl(PR_SET_NAME, program_invocation_short_name);
  return Channel(FileDescriptor(kParentSocket));
}

ProcessExit ChildProcess::End() {
  if (!exit_) {
    kill(pid_, SIGKILL);
    int status = 0;
    TEMP_FAILURE_RETRY(waitpid(pid_, &status, 0));
    exit_ = WIFSIGNALED(status) ? ProcessExit{.signal = WTERMSIG(status)}
                                : ProcessExit{.status = WEXITSTATUS(status)};
    exit_->out_of_memory = exit_->signal == SIGKILL && MemoryKills() > memory_kills_at_start_;
  }
  return *exit_;
}

}  // namespace sennit
