#include "scheduler/prepare/preparer.h"

#include <cerrno>
#include <cstdlib>

#include "scheduler/ipc/child_process.h"
#include "scheduler/ipc/wire.h"

namespace sennit {
namespace {

std::filesystem::path UserCacheDir() {
  const char* cache = std::getenv("XDG_CACHE_HOME");
  if (cache != nullptr && cache[0] == '/') return std::filesystem::path(cache) / "sennit";
  const char* home = std::getenv("HOME");
  return home != nullptr && home[0] == '/' ? std::filesystem::path(home) / ".cache/sennit" : "";
}

absl::Status MakeWritableFolder(const std::filesystem::path& folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  errno = error.value();
  if (!error && access(folder.c_str(), W_OK | X_OK) == 0) return absl::OkStatus();
  return SystemError("using the cache folder " + folder.string());
}

absl::Status ExplainPrepareExit(const ProcessExit& exit, const PrepareOptions& options) {
  if (exit.status == kOutOfMemoryExit) {
    return Error(absl::StatusCode::kResourceExhausted,
                 "preparing the model needs more memory than the limit of %d MiB plus four times "
                 "the size of its files",
                 options.memory_bytes >> 20);
  }
  return Error(absl::StatusCode::kInternal, "the process preparing the model %s", exit.Describe());
}

}  // namespace

absl::StatusOr<std::unique_ptr<Preparer>> Preparer::Create(PrepareOptions options) {
  const bool chosen = !options.cache_dir.empty();
  if (!chosen) options.cache_dir = UserCacheDir();
  absl::Status usable = MakeWritableFolder(options.cache_dir);
  if (!usable.ok()) {
    if (chosen) return usable;
    // A container's user often has no home.
    std::error_code ignored;
    std::string folder = std::filesystem::temp_directory_path(ignored) / "sennit-cache-XXXXXX";
    if (mkdtemp(folder.data()) == nullptr) return SystemError("creating a cache folder");
    options.cache_dir = folder;
  }
  return std::unique_ptr<Preparer>(new Preparer(std::move(options), !usable.ok()));
}

Preparer::~Preparer() {
  std::error_code ignored;
  if (temporary_cache_) std::filesystem::remove_all(options_.cache_dir, ignored);
}

absl::StatusOr<PreparedModel> Preparer::Prepare(const std::filesystem::path& file,
                                                const ModelOptions& model,
                                                const std::stop_token& stop) const {
  wire::PrepareRequest request;
  request.set_model_path(file.string());
  for (const std::string& pass : model.disabled_passes) request.add_disabled_passes(pass);
  request.set_cache_dir(options_.cache_dir.string());
  request.set_cache_bytes(options_.cache_bytes);
  request.set_memory_bytes(options_.memory_bytes);

  SENNIT_ASSIGN_OR_RETURN(const auto child, ChildProcess::Spawn(options_.command));
  Channel& channel = child->channel();
  const std::stop_callback interrupt(stop, [&] { channel.HangUp(); });
  if (channel.Send(request).ok() && !channel.WaitForInput(options_.time_limit)) {
    return Error(absl::StatusCode::kDeadlineExceeded,
                 "preparing the model took longer than the limit of %g s",
                 std::chrono::duration<double>(options_.time_limit).count());
  }
  wire::Status reply;
  absl::StatusOr<std::vector<FileDescriptor>> files = channel.Receive(reply);
  if (stop.stop_requested()) return absl::UnavailableError("the server is shutting down");
  if (!files.ok()) return ExplainPrepareExit(child->End(), options_);
  SENNIT_RETURN_IF_ERROR(FromWire(reply));
  if (files->size() != 2) return absl::InternalError("the prepared files are missing");
  return PreparedModel{std::move(files->front()), std::move(files->back())};
}

}  // namespace sennit
