// Single requests, blocking and asynchronous.
#include <utility>

#include "client/connection.h"
#include "client/messages.h"
#include "graph/core/status.h"

namespace sennit {

Tensor Client::Response::output(std::string_view name) const {
  for (const NamedTensor& output : outputs) {
    if (output.name == name) return output.tensor;
  }
  return {};
}

absl::StatusOr<Client::Response> Client::Infer(const Request& request) const {
  const Attempts attempts = connection_->NewAttempts(request.deadline);
  SENNIT_ASSIGN_OR_RETURN(const inference::ModelInferRequest message, EncodeRequest(request));
  inference::ModelInferResponse response;
  const auto attempt = [&](grpc::ClientContext* context) {
    return connection_->inference.ModelInfer(context, message, &response);
  };
  SENNIT_RETURN_IF_ERROR(CallWithRetries(attempts, attempt, request.stop));
  return DecodeResponse(response);
}

void Client::InferAsync(const Request& request, Callback done) const {
  connection_->async_calls.Start(request, connection_->NewAttempts(request.deadline),
                                 std::move(done));
}

std::future<absl::StatusOr<Client::Response>> Client::InferAsync(const Request& request) const {
  const auto promise = std::make_shared<std::promise<absl::StatusOr<Response>>>();
  auto future = promise->get_future();
  InferAsync(request,
             [promise](absl::StatusOr<Response> result) { promise->set_value(std::move(result)); });
  return future;
}

}  // namespace sennit
