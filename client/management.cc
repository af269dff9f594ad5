// Asking about models and workers.
#include <utility>

#include "client/connection.h"
#include "graph/core/status.h"

namespace sennit {
namespace {

using InferenceStub = inference::GRPCInferenceService::Stub;
using ManagementStub = v1::Management::Stub;

template <typename Stub, typename Question, typename Answer>
absl::StatusOr<Answer> Ask(const Attempts& attempts, Stub& stub,
                           grpc::Status (Stub::*method)(grpc::ClientContext*, const Question&,
                                                        Answer*),
                           const Question& question = {}) {
  Answer answer;
  SENNIT_RETURN_IF_ERROR(CallWithRetries(attempts, [&](grpc::ClientContext* context) {
    return (stub.*method)(context, question, &answer);
  }));
  return answer;
}

TensorSpec ToSpec(const auto& tensor) {
  TensorSpec spec{.name = tensor.name(),
                  .type = DataTypeFromName(tensor.datatype()).value_or(DataType::kUndefined)};
  if constexpr (requires { tensor.unknown_rank(); }) {
    if (tensor.unknown_rank()) return spec;
  }
  Dims dims;
  for (const int64_t extent : tensor.shape()) dims.push_back(extent < 0 ? Dim() : Dim(extent));
  spec.dims = std::move(dims);
  return spec;
}

Client::ModelDescription DescriptionOfPorts(const auto& response) {
  Client::ModelDescription description;
  for (const auto& input : response.inputs()) description.inputs.push_back(ToSpec(input));
  for (const auto& output : response.outputs()) description.outputs.push_back(ToSpec(output));
  return description;
}

absl::StatusOr<Client::ModelDescription> DescribeByMetadata(const Attempts& attempts,
                                                            InferenceStub& stub,
                                                            std::string_view name) {
  inference::ModelMetadataRequest request;
  request.set_name(std::string(name));
  SENNIT_ASSIGN_OR_RETURN(const auto response,
                          Ask(attempts, stub, &InferenceStub::ModelMetadata, request));
  return DescriptionOfPorts(response);
}

}  // namespace

absl::StatusOr<std::vector<Client::ModelStatus>> Client::ListModels() const {
  SENNIT_ASSIGN_OR_RETURN(
      const auto response,
      Ask(connection_->NewAttempts(), connection_->management, &ManagementStub::ListModels));
  std::vector<ModelStatus> models;
  for (const auto& model : response.models()) {
    models.push_back({model.name(), model.version(), model.state(), model.reason()});
  }
  return models;
}

absl::StatusOr<Client::ModelDescription> Client::DescribeModel(std::string_view name) const {
  v1::DescribeModelRequest request;
  request.set_name(std::string(name));
  const Attempts attempts = connection_->NewAttempts();
  const auto response =
      Ask(attempts, connection_->management, &ManagementStub::DescribeModel, request);
  // Another server of the Open Inference Protocol, which knows no labels.
  if (absl::IsUnimplemented(response.status())) {
    return DescribeByMetadata(attempts, connection_->inference, name);
  }
  SENNIT_RETURN_IF_ERROR(response.status());
  ModelDescription description = DescriptionOfPorts(*response);
  description.version = response->version();
  description.labels.assign(response->labels().begin(), response->labels().end());
  return description;
}

absl::StatusOr<Client::Explanation> Client::Explain(std::string_view name) const {
  v1::ExplainRequest request;
  request.set_name(std::string(name));
  SENNIT_ASSIGN_OR_RETURN(
      const auto response,
      Ask(connection_->NewAttempts(), connection_->management, &ManagementStub::Explain, request));
  Explanation explanation{.version = response.version(),
                          .batching_obstacle = response.batching_obstacle()};
  for (const auto& partition : response.partitions()) {
    explanation.partitions.push_back(
        {.backend = partition.backend(),
         .workers = {partition.workers().begin(), partition.workers().end()},
         .nodes = {partition.nodes().begin(), partition.nodes().end()},
         .flops = partition.flops(),
         .weight_bytes = partition.weight_bytes(),
         .arena_bytes = partition.arena_bytes(),
         .memory_bytes = partition.memory_bytes(),
         .received_bytes = partition.received_bytes(),
         .cut_reason = partition.cut_reason()});
    for (const auto& host : partition.host_reasons()) {
      explanation.partitions.back().host_reasons.push_back(
          {host.reason(), {host.nodes().begin(), host.nodes().end()}});
    }
  }
  return explanation;
}

absl::StatusOr<std::vector<Client::WorkerStatus>> Client::ListWorkers() const {
  SENNIT_ASSIGN_OR_RETURN(
      const auto response,
      Ask(connection_->NewAttempts(), connection_->management, &ManagementStub::ListWorkers));
  std::vector<WorkerStatus> workers;
  for (const auto& worker : response.workers()) {
    workers.push_back(
        {worker.id(), worker.pid(), worker.backend(), worker.state(), worker.address()});
  }
  return workers;
}

}  // namespace sennit
