#include "scheduler/prepare/preparer.h"

#include "scheduler/ipc/child_process.h"
#include "scheduler/ipc/wire.h"

namespace sennit {
namespace {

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
  SENNIT_ASSIGN_OR_RETURN(auto folder, CacheFolder::Open(options.cache_dir));
  return std::unique_ptr<Preparer>(new Preparer(std::move(options), std::move(folder)));
}

absl::StatusOr<PreparedModel> Preparer::Prepare(const std::filesystem::path& file,
                                                const ModelOptions& model,
                                                const std::stop_token& stop) const {
  wire::PrepareRequest request;
  request.set_model_path(file.string());
  for (const std::string& pass : model.disabled_passes) request.add_disabled_passes(pass);
  request.set_cache_dir(folder_->path().string());
  request.set_cache_bytes(options_.cache_bytes);
  request.set_memory_bytes(options_.memory_bytes);
  *request.mutable_limits() = ToWire(model.limits);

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
