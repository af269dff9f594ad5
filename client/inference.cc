// Unary and streamed inference.
#include <chrono>
#include <utility>

#include "client/connection.h"
#include "graph/core/status.h"

namespace sennit {
namespace {

inference::ModelInferRequest Encode(const Client::Request& request) {
  inference::ModelInferRequest message;
  message.set_model_name(request.model);
  message.set_id(request.id);
  for (const auto& [name, tensor] : request.inputs) {
    auto& input = *message.add_inputs();
    input.set_name(name);
    input.set_datatype(std::string(ToString(tensor.type())));
    input.mutable_shape()->Assign(tensor.shape().begin(), tensor.shape().end());
    message.add_raw_input_contents(tensor.bytes().data(), tensor.bytes().size());
  }
  for (const std::string& name : request.outputs) message.add_outputs()->set_name(name);
  return message;
}

absl::StatusOr<Client::Response> Decode(const inference::ModelInferResponse& message) {
  if (message.outputs_size() != message.raw_output_contents_size()) {
    return Invalid("the server sent %d outputs and the data of %d", message.outputs_size(),
                   message.raw_output_contents_size());
  }
  Client::Response response{.id = message.id()};
  for (int i = 0; i < message.outputs_size(); ++i) {
    const auto& output = message.outputs(i);
    const std::optional<DataType> type = DataTypeFromName(output.datatype());
    if (!type) return Unsupported("output '%s' has type '%s'", output.name(), output.datatype());
    SENNIT_ASSIGN_OR_RETURN(
        Tensor tensor, Tensor::FromBytes(*type, {output.shape().begin(), output.shape().end()},
                                         std::as_bytes(std::span(message.raw_output_contents(i)))));
    response.outputs.push_back({output.name(), std::move(tensor)});
  }
  return response;
}

// The protocol gives a streamed error no code; a Sennit server adds one as a parameter.
absl::Status StreamedError(const inference::ModelStreamInferResponse& message) {
  const auto& parameters = message.infer_response().parameters();
  const auto code = parameters.find("sennit_status_code");
  return {code == parameters.end() ? absl::StatusCode::kUnknown
                                   : static_cast<absl::StatusCode>(code->second.int64_param()),
          message.error_message()};
}

}  // namespace

Tensor Client::Response::output(std::string_view name) const {
  for (const NamedTensor& output : outputs) {
    if (output.name == name) return output.tensor;
  }
  return {};
}

absl::StatusOr<Client::Response> Client::Infer(const Request& request) const {
  grpc::ClientContext context;
  // A longer one is as good as none, and could overflow the clock.
  if (request.deadline.count() > 0 && request.deadline < std::chrono::years(1)) {
    context.set_deadline(std::chrono::system_clock::now() +
                         std::chrono::ceil<std::chrono::microseconds>(request.deadline));
  }
  inference::ModelInferResponse response;
  SENNIT_RETURN_IF_ERROR(
      FromGrpc(connection_->inference->ModelInfer(&context, Encode(request), &response)));
  return Decode(response);
}

struct Client::Stream::Call {
  ~Call() {
    if (finished) return;
    context.TryCancel();
    messages->Finish();
  }

  std::shared_ptr<Connection> connection;
  grpc::ClientContext context;
  std::unique_ptr<
      grpc::ClientReaderWriter<inference::ModelInferRequest, inference::ModelStreamInferResponse>>
      messages;
  // The sender's.
  bool closed = false;
  // The receiver's.
  bool finished = false;
};

Client::Stream Client::OpenStream() const {
  auto call = std::make_unique<Stream::Call>();
  call->connection = connection_;
  call->messages = connection_->inference->ModelStreamInfer(&call->context);
  return Stream(std::move(call));
}

Client::Stream::Stream(std::unique_ptr<Call> call) : call_(std::move(call)) {}
Client::Stream::Stream(Stream&&) noexcept = default;
Client::Stream& Client::Stream::operator=(Stream&&) noexcept = default;
Client::Stream::~Stream() = default;

bool Client::Stream::Send(const Request& request) {
  return !call_->closed && call_->messages->Write(Encode(request));
}

void Client::Stream::Close() {
  if (!std::exchange(call_->closed, true)) call_->messages->WritesDone();
}

std::optional<absl::StatusOr<Client::Response>> Client::Stream::Receive() {
  if (call_->finished) return std::nullopt;
  inference::ModelStreamInferResponse message;
  if (call_->messages->Read(&message)) {
    if (!message.error_message().empty()) return StreamedError(message);
    return Decode(message.infer_response());
  }
  call_->finished = true;
  const grpc::Status status = call_->messages->Finish();
  if (status.ok()) return std::nullopt;
  return FromGrpc(status);
}

}  // namespace sennit
