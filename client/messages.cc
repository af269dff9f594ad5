#include "client/messages.h"

#include <limits>
#include <utility>

#include "absl/strings/numbers.h"
#include "graph/core/status.h"

namespace sennit {

absl::StatusOr<inference::ModelInferRequest> EncodeRequest(const Client::Request& request) {
  inference::ModelInferRequest message;
  message.set_model_name(request.model);
  if (request.version != 0) message.set_model_version(std::to_string(request.version));
  message.set_id(request.id);
  if (request.priority != 0) {
    (*message.mutable_parameters())["priority"].set_uint64_param(request.priority);
  }
  for (const std::string& name : request.outputs) message.add_outputs()->set_name(name);

  size_t data_bytes = 0;
  for (const auto& [name, tensor] : request.inputs) {
    if (!tensor) return Invalid("input '%s' has no tensor", name);
    auto& input = *message.add_inputs();
    input.set_name(name);
    input.set_datatype(std::string(ToString(tensor.type())));
    input.mutable_shape()->Assign(tensor.shape().begin(), tensor.shape().end());
    data_bytes += tensor.bytes().size();
  }
  // gRPC would abort. Each input's data comes with a tag and a length.
  constexpr size_t kFramingBytes = 6;
  if (message.ByteSizeLong() + data_bytes + request.inputs.size() * kFramingBytes >
      std::numeric_limits<int32_t>::max()) {
    return Invalid("the inputs take %d bytes, and a request holds less than 2 GiB", data_bytes);
  }
  for (const NamedTensor& input : request.inputs) {
    message.add_raw_input_contents(input.tensor.bytes().data(), input.tensor.bytes().size());
  }
  return message;
}

absl::StatusOr<Client::Response> DecodeResponse(const inference::ModelInferResponse& message) {
  if (message.outputs_size() != message.raw_output_contents_size()) {
    return Invalid("the server sent %d outputs and the data of %d", message.outputs_size(),
                   message.raw_output_contents_size());
  }
  Client::Response response{.id = message.id()};
  // The protocol lets another server name its versions as it likes.
  if (!absl::SimpleAtoi(message.model_version(), &response.version)) response.version = 0;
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

}  // namespace sennit
