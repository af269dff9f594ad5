#include "scheduler/worker/control_call.h"

#include <grpcpp/impl/codegen/proto_utils.h>

#include "graph/core/status.h"
#include "scheduler/ipc/wire.h"

namespace sennit {
namespace {

struct ControlCall {
  absl::Status Perform(wire::ControlReply& reply) const {
    const wire::ControlRequest& request = upload.request();
    if (request.has_unload()) {
      worker.Unload(upload.session(), request.unload().partition());
      return absl::OkStatus();
    }
    if ((!request.has_survey() && !request.has_load()) || upload.files_size() != 2) {
      return Invalid("expected an unload, or a survey or load with two files");
    }
    PreparedModel model;
    SENNIT_ASSIGN_OR_RETURN(model.graph_file, Fetch(0));
    SENNIT_ASSIGN_OR_RETURN(model.weights_file, Fetch(1));
    if (request.has_survey()) {
      SENNIT_ASSIGN_OR_RETURN(const auto refusals, worker.Survey(upload.session(), model));
      for (const std::string& refusal : refusals) reply.add_refusals(refusal);
      return absl::OkStatus();
    }
    SENNIT_ASSIGN_OR_RETURN(const Partition partition, FromWire(request.load()));
    const std::string content = upload.files(0).digest() + upload.files(1).digest() +
                                ToWire(0, partition).SerializeAsString();
    SENNIT_ASSIGN_OR_RETURN(
        const LoadReport report,
        worker.Load(upload.session(), request.load().partition(), content, model, partition));
    reply.set_arena_bytes(report.arena_bytes);
    return absl::OkStatus();
  }

  absl::StatusOr<FileDescriptor> Fetch(int position) const {
    const wire::Excerpt& excerpt = upload.files(position);
    SENNIT_RETURN_IF_ERROR(CheckExcerpt(excerpt));
    if (std::optional<FileDescriptor> cached = cache.Find(excerpt)) return *std::move(cached);
    wire::ControlProgress progress;
    progress.set_wanted_file(position);
    stream.Write(progress);
    wire::ControlUpload chunk;
    return cache.Store(excerpt, [&]() -> absl::StatusOr<std::string_view> {
      if (!stream.Read(&chunk)) return absl::UnavailableError("the upload was cut short");
      worker.NoteLife(upload.session());
      return std::string_view(chunk.data());
    });
  }

  ControlCallStream& stream;
  SharedWorker& worker;
  const ExcerptCache& cache;
  const wire::ControlUpload& upload;
};

}  // namespace

void AnswerControlCall(grpc::ServerContext& context, ControlCallStream& stream,
                       SharedWorker& worker, const ExcerptCache& cache) {
  wire::ControlUpload upload;
  if (!stream.Read(&upload)) return;
  const std::stop_token departure = worker.Departure(upload.session());
  const std::stop_callback interrupt(departure, [&] { context.TryCancel(); });
  if (departure.stop_requested()) return;
  wire::ControlProgress progress;
  wire::ControlReply& reply = *progress.mutable_reply();
  const absl::Status status = ControlCall{stream, worker, cache, upload}.Perform(reply);
  *reply.mutable_status() = ToWire(status);
  stream.Write(progress);
}

}  // namespace sennit
