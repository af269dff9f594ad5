// The front end's side of proto/worker_service.proto. The far end is worker/listener.cc.
#include "scheduler/transport/remote_transport.h"

#include <grpcpp/create_channel.h>

#include <optional>

#include "absl/strings/match.h"
#include "graph/core/status.h"
#include "proto/worker_service.grpc.pb.h"
#include "scheduler/ipc/wire.h"
#include "scheduler/transport/excerpt.h"
#include "scheduler/transport/heartbeat.h"
#include "scheduler/transport/link.h"
#include "scheduler/transport/tls_credentials.h"

namespace sennit {
namespace {

absl::StatusOr<std::shared_ptr<grpc::Channel>> ChannelTo(const RemoteWorker& worker) {
  SENNIT_ASSIGN_OR_RETURN(const auto credentials, ChannelCredentialsFrom(worker.tls));
  grpc::ChannelArguments arguments;
  for (const auto& [name, value] : ConnectionSettings()) arguments.SetInt(name, value);
  // A connection of its own, which inherits neither a dead socket nor a back-off.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  // Otherwise gRPC keeps what is sent, in case it must be sent again.
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  if (!worker.tls.empty()) arguments.SetSslTargetNameOverride(worker.name);
  const std::string scheme = worker.address.starts_with('[') ? "ipv6:" : "ipv4:";
  return grpc::CreateCustomChannel(scheme + worker.address, credentials, arguments);
}

class RemoteTransport final : public Transport {
 public:
  explicit RemoteTransport(RemoteWorker worker) : worker_(std::move(worker)) {}

  ~RemoteTransport() override {
    if (!link_) return;
    link_->HangUp();
    EndSession();
  }

  absl::StatusOr<WorkerIdentity> Start(const WorkerSetup& /*setup*/,
                                       const std::stop_token& stop) override {
    SENNIT_ASSIGN_OR_RETURN(const auto channel, ChannelTo(worker_));
    stub_ = wire::Worker::NewStub(channel);
    context_.AddMetadata(kVersionKey, WorkerVersion());
    context_.AddMetadata(kHeartbeatKey, std::to_string(worker_.heartbeat_interval.count()));
    // Connecting then waits for the link's first heartbeat, and so is under its watch.
    context_.set_initial_metadata_corked(true);
    const std::stop_callback interrupt(stop, [&] { context_.TryCancel(); });
    stream_ = stub_->Session(&context_);
    link_.emplace(*stream_, context_, worker_.heartbeat_interval);

    wire::Frame frame;
    if (!link_->Receive(frame).ok()) return ExplainRefusal();
    const wire::Frame::Welcome& welcome = frame.welcome();
    if (welcome.threads() < 1) return link_->RejectPeer("no welcome");
    session_ = welcome.session();
    return WorkerIdentity{.pid = welcome.pid(),
                          .backend = welcome.backend(),
                          .threads = welcome.threads(),
                          .memory_bytes = welcome.memory_bytes(),
                          .device_bytes = welcome.device_bytes(),
                          .instance = welcome.instance()};
  }

  WorkerLoss Serve(AnswerSink sink, const std::stop_token& stop) override {
    const std::stop_callback interrupt(stop, [&] { link_->HangUp(); });
    absl::StatusOr<WorkerLoss> goodbye = PassAnswers(sink);
    link_->HangUp();
    served_.request_stop();
    return goodbye.ok() ? *std::move(goodbye) : WorkerLoss{.cause = goodbye.status()};
  }

  absl::StatusOr<std::vector<std::string>> Survey(const PreparedModel& model) override {
    wire::ControlUpload upload;
    upload.mutable_request()->mutable_survey();
    SENNIT_ASSIGN_OR_RETURN(const wire::ControlReply reply, CallWithModel(upload, model, {}));
    return std::vector<std::string>(reply.refusals().begin(), reply.refusals().end());
  }

  absl::StatusOr<LoadReport> Load(PartitionId id, const PreparedModel& model,
                                  const Partition& partition) override {
    wire::ControlUpload upload;
    *upload.mutable_request()->mutable_load() = ToWire(id, partition);
    SENNIT_ASSIGN_OR_RETURN(const wire::ControlReply reply,
                            CallWithModel(upload, model, partition));
    return LoadReport{.arena_bytes = reply.arena_bytes()};
  }

  absl::Status Unload(PartitionId id) override {
    wire::ControlUpload upload;
    upload.mutable_request()->mutable_unload()->set_partition(id);
    return Call(upload, {}).status();
  }

  absl::Status Run(RunOrder order) override {
    if (draining_) return absl::UnavailableError("the worker is draining");
    wire::Frame frame;
    frame.mutable_batch()->set_batch(order.batch);
    frame.mutable_batch()->set_partition(order.partition);
    link_->Send(std::move(frame), std::move(order.inputs));
    return absl::OkStatus();
  }

 private:
  using ControlStream = grpc::ClientReaderWriter<wire::ControlUpload, wire::ControlProgress>;

  grpc::Status EndSession() {
    link_.reset();
    return stream_->Finish();
  }

  absl::Status ExplainRefusal() {
    const bool silent = link_->fell_silent();
    const grpc::Status status = EndSession();
    if (silent) return absl::UnavailableError("the worker does not answer");
    if (status.error_code() == grpc::StatusCode::FAILED_PRECONDITION) {
      return absl::FailedPreconditionError(status.error_message());
    }
    if (status.error_code() == grpc::StatusCode::UNIMPLEMENTED) {
      return absl::FailedPreconditionError("what listens there is not `sennit worker`");
    }
    const std::string& message = status.error_message();
    const auto says = [&](const char* words) { return absl::StrContains(message, words); };
    // These vary from one attempt to the next, and each new wording would be logged.
    const bool hung_up = says("Socket closed") || says("reset by peer") || says("Broken pipe");
    if (hung_up || says("handshake") || says("Handshake")) {
      return Error(absl::StatusCode::kUnavailable, "%s; %s",
                   hung_up ? "the worker hung up" : message,
                   worker_.tls.empty()
                       ? "if the worker uses TLS, give --worker-tls-cert, -key and -ca"
                       : "check that the worker uses TLS, and that each end trusts the other's "
                         "certificate");
    }
    return absl::UnavailableError(message);
  }

  // Until the worker says goodbye, or the session fails.
  absl::StatusOr<WorkerLoss> PassAnswers(AnswerSink sink) {
    wire::Frame frame;
    while (true) {
      SENNIT_RETURN_IF_ERROR(link_->Receive(frame));
      if (frame.has_goodbye()) {
        return WorkerLoss{.cause = absl::UnavailableError(frame.goodbye().cause()),
                          .faulted = frame.goodbye().faulted(),
                          .drained = frame.goodbye().drained()};
      }
      if (frame.has_draining()) {
        draining_ = true;
        continue;
      }
      if (!frame.has_answer()) return link_->RejectPeer("a frame out of place");
      absl::StatusOr<std::vector<Tensor>> outputs = link_->ReceiveTensors(frame, Buffer::Allocate);
      if (absl::IsUnavailable(outputs.status())) return outputs.status();
      const wire::Frame::Answer& answer = frame.answer();
      absl::Status status = FromWire(answer.status());
      // That code would close the worker for a drain that never comes.
      if (absl::IsUnavailable(status)) status = absl::InternalError(status.message());
      status.Update(outputs.status());
      if (status.ok()) {
        sink(answer.batch(),
             RunOutput{.outputs = *std::move(outputs),
                       .compute = std::chrono::nanoseconds(answer.compute_nanoseconds()),
                       .pooled_bytes = answer.pooled_bytes()});
      } else {
        sink(answer.batch(), status);
      }
    }
  }

  absl::StatusOr<wire::ControlReply> CallWithModel(wire::ControlUpload& upload,
                                                   const PreparedModel& model,
                                                   const Partition& partition) {
    SENNIT_ASSIGN_OR_RETURN(const auto excerpts, ExcerptsFor(model, partition));
    upload.mutable_files()->Add(excerpts.begin(), excerpts.end());
    return Call(upload, std::array{&model.graph_file, &model.weights_file});
  }

  absl::StatusOr<wire::ControlReply> Call(wire::ControlUpload& upload,
                                          std::span<const FileDescriptor* const> files) {
    upload.set_session(session_);
    grpc::ClientContext context;
    const std::stop_callback interrupt(served_.get_token(), [&] { context.TryCancel(); });
    const std::unique_ptr<ControlStream> stream = stub_->Control(&context);
    absl::StatusOr<wire::ControlReply> reply = Converse(*stream, upload, files);
    if (!reply.ok()) context.TryCancel();
    stream->Finish();
    const absl::Status status = reply.ok() ? FromWire(reply->status()) : reply.status();
    if (absl::IsUnavailable(status)) AwaitGoodbye();
    SENNIT_RETURN_IF_ERROR(status);
    return reply;
  }

  static absl::StatusOr<wire::ControlReply> Converse(ControlStream& stream,
                                                     const wire::ControlUpload& upload,
                                                     std::span<const FileDescriptor* const> files) {
    const auto lost = [] { return absl::UnavailableError("the worker is lost"); };
    wire::ControlUpload chunk;
    const auto send = [&](std::string_view bytes) {
      chunk.set_data(bytes.data(), bytes.size());
      return stream.Write(chunk) ? absl::OkStatus() : lost();
    };
    if (!stream.Write(upload)) return lost();
    for (wire::ControlProgress progress; stream.Read(&progress);) {
      if (progress.has_reply()) return progress.reply();
      const uint32_t wanted = progress.wanted_file();
      if (wanted >= files.size()) break;
      SENNIT_RETURN_IF_ERROR(ReadExcerpt(*files[wanted], upload.files(wanted), send));
    }
    return lost();
  }

  // A failed call makes its caller stop `Serve`, which must first hear who is to blame, and pass on
  // the answers of a worker that drains.
  void AwaitGoodbye() {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any never;
    const std::stop_token served = served_.get_token();
    do {
      never.wait_for(lock, served,
                     HeartbeatWatch::kMissedBeatsIfFrozen * worker_.heartbeat_interval,
                     [] { return false; });
    } while (draining_ && !served.stop_requested());
    link_->HangUp();
  }

  const RemoteWorker worker_;
  std::unique_ptr<wire::Worker::Stub> stub_;
  grpc::ClientContext context_;
  std::unique_ptr<grpc::ClientReaderWriter<wire::Frame, wire::Frame>> stream_;
  // Uses the two above.
  std::optional<Link> link_;
  uint64_t session_ = 0;
  std::atomic<bool> draining_ = false;
  // Stops when `Serve` returns.
  std::stop_source served_;
};

}  // namespace

std::unique_ptr<Transport> MakeRemoteTransport(RemoteWorker worker) {
  return std::make_unique<RemoteTransport>(std::move(worker));
}

}  // namespace sennit
