// Preloaded into an emulated server, so that its children are emulated too. Otherwise that takes
// binfmt_misc, a setting of the whole machine.
#include <dlfcn.h>
#include <spawn.h>

#include <cstdlib>
#include <filesystem>
#include <string>
#include <vector>

// NOLINTNEXTLINE(readability-*): glibc's declaration.
extern "C" int posix_spawn(pid_t* pid, const char* path, const posix_spawn_file_actions_t* actions,
                           const posix_spawnattr_t* attributes, char* const* argv,
                           char* const* environment) {
  const auto spawn = reinterpret_cast<decltype(&posix_spawn)>(dlsym(RTLD_NEXT, "posix_spawn"));
  std::string qemu = "/usr/bin/qemu-aarch64";
  // QEMU answers for /proc/self/exe with the emulated program.
  std::string program = std::filesystem::read_symlink(path);
  std::vector<char*> arguments = {qemu.data(), program.data()};
  while (*++argv != nullptr) arguments.push_back(*argv);
  arguments.push_back(nullptr);
  return spawn(pid, qemu.c_str(), actions, attributes, arguments.data(), environment);
}
