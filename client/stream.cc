// Pipelined requests.
#include <utility>

#include "client/connection.h"
#include "client/messages.h"
#include "graph/core/status.h"

namespace sennit {
namespace {

// The protocol gives a streamed error no code; a Sennit server adds one as a parameter.
absl::Status StreamedError(const inference::ModelStreamInferResponse& message) {
  const auto& parameters = message.infer_response().parameters();
  const auto code = parameters.find("sennit_status_code");
  return {code == parameters.end() ? absl::StatusCode::kUnknown
                                   : static_cast<absl::StatusCode>(code->second.int64_param()),
          message.error_message()};
}

}  // namespace

struct Client::Stream::Call {
  ~Call() {
    if (finished) return;
    context.TryCancel();
    messages->Finish();
  }

  // Keeps the channel open. Holding the whole connection would keep asynchronous calls going.
  grpc::ClientContext context;
  std::unique_ptr<
      grpc::ClientReaderWriter<inference::ModelInferRequest, inference::ModelStreamInferResponse>>
      messages;
  // The sender's.
  bool closed = false;
  // The receiver's.
  bool finished = false;
};

Client::Stream Client::OpenStream(std::optional<Seconds> deadline) const {
  auto call = std::make_unique<Stream::Call>();
  call->context.set_deadline(CallDeadline(deadline).end());
  call->messages = connection_->inference.ModelStreamInfer(&call->context);
  return Stream(std::move(call));
}

Client::Stream::Stream(std::unique_ptr<Call> call) : call_(std::move(call)) {}
Client::Stream::Stream(Stream&&) noexcept = default;
Client::Stream& Client::Stream::operator=(Stream&&) noexcept = default;
Client::Stream::~Stream() = default;

absl::Status Client::Stream::Send(const Request& request) {
  if (call_->closed) return absl::FailedPreconditionError("the stream is closed");
  SENNIT_ASSIGN_OR_RETURN(const inference::ModelInferRequest message, EncodeRequest(request));
  if (call_->messages->Write(message)) return absl::OkStatus();
  return absl::FailedPreconditionError("the stream has ended; Receive says why");
}

void Client::Stream::Close() {
  if (!std::exchange(call_->closed, true)) call_->messages->WritesDone();
}

void Client::Stream::Cancel() { call_->context.TryCancel(); }

std::optional<absl::StatusOr<Client::Response>> Client::Stream::Receive() {
  if (call_->finished) return std::nullopt;
  inference::ModelStreamInferResponse message;
  if (call_->messages->Read(&message)) {
    if (!message.error_message().empty()) return StreamedError(message);
    return DecodeResponse(message.infer_response());
  }
  call_->finished = true;
  const grpc::Status status = call_->messages->Finish();
  if (status.ok()) return std::nullopt;
  return FromGrpc(status);
}

}  // namespace sennit
