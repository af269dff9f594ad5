// Preloaded, it makes every flush of the folder $FSYNC_SHIM_FOLDER fail, as a bad disk would.
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

extern "C" int fsync(int fd) {
  const char* folder = std::getenv("FSYNC_SHIM_FOLDER");
  struct stat flushed = {};
  struct stat failing = {};
  if (folder == nullptr || fstat(fd, &flushed) != 0 || stat(folder, &failing) != 0) std::abort();
  if (flushed.st_dev != failing.st_dev || flushed.st_ino != failing.st_ino) {
    return static_cast<int>(syscall(SYS_fsync, fd));
  }
  errno = EIO;
  return -1;
}
