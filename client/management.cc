// Deploying models, and asking about models and workers.
#include <utility>

#include "client/connection.h"
#include "graph/core/status.h"

namespace sennit {
namespace {

constexpr size_t kChunkBytes = size_t{1} << 20;

struct DeployedFile {
  std::string path;
  std::span<const std::byte> bytes;
};

absl::StatusOr<std::string> LabelsText(const std::vector<std::string>& labels) {
  std::string text;
  for (size_t i = 0; i < labels.size(); ++i) {
    if (labels[i].find_first_of("\r\n") != std::string::npos) {
      return Invalid("label %d has a line break in it", i);
    }
    text.append(labels[i]).push_back('\n');
  }
  return text;
}

// Stops early if the server has ended the call.
void WriteFiles(std::string_view name, const std::vector<DeployedFile>& files,
                const Client::DeployOptions& options,
                grpc::ClientWriter<v1::DeployRequest>& writer) {
  uint64_t sent = 0;
  uint64_t total = 0;
  v1::DeployRequest request;
  request.mutable_manifest()->set_name(std::string(name));
  for (const DeployedFile& file : files) {
    v1::DeployRequest::File& entry = *request.mutable_manifest()->add_files();
    entry.set_path(file.path);
    entry.set_size(file.bytes.size());
    total += file.bytes.size();
  }
  if (!writer.Write(request)) return;
  if (options.progress) options.progress(sent, total);
  for (const DeployedFile& file : files) {
    for (size_t offset = 0; offset < file.bytes.size(); offset += kChunkBytes) {
      request.set_data(&file.bytes[offset], std::min(kChunkBytes, file.bytes.size() - offset));
      if (!writer.Write(request)) return;
      sent += request.data().size();
      if (options.progress) options.progress(sent, total);
    }
  }
  writer.WritesDone();
}

absl::StatusOr<int64_t> DeployModel(v1::Management::Stub& stub, std::string_view name,
                                    std::span<const std::byte> onnx,
                                    const Client::DeployOptions& options) {
  std::vector<DeployedFile> files = {{"model.onnx", onnx}};
  std::vector<std::shared_ptr<Buffer>> mappings;
  for (const auto& [location, file] : options.external_data) {
    SENNIT_ASSIGN_OR_RETURN(mappings.emplace_back(), Buffer::MapFile(file));
    files.push_back({location, mappings.back()->bytes()});
  }
  SENNIT_ASSIGN_OR_RETURN(const std::string labels, LabelsText(options.labels));
  if (!labels.empty()) files.push_back({"labels.txt", std::as_bytes(std::span(labels))});

  grpc::ClientContext context;
  v1::DeployResponse response;
  const auto writer = stub.Deploy(&context, &response);
  WriteFiles(name, files, options, *writer);
  SENNIT_RETURN_IF_ERROR(FromGrpc(writer->Finish()));
  return response.version();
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

absl::StatusOr<Client::ModelDescription> DescribeByMetadata(
    inference::GRPCInferenceService::Stub& stub, std::string_view name) {
  grpc::ClientContext context;
  inference::ModelMetadataRequest request;
  request.set_name(std::string(name));
  inference::ModelMetadataResponse response;
  SENNIT_RETURN_IF_ERROR(FromGrpc(stub.ModelMetadata(&context, request, &response)));
  return DescriptionOfPorts(response);
}

}  // namespace

absl::StatusOr<int64_t> Client::Deploy(std::string_view name, std::string_view onnx,
                                       const DeployOptions& options) const {
  return DeployModel(*connection_->management, name, std::as_bytes(std::span(onnx)), options);
}

absl::StatusOr<int64_t> Client::DeployFile(std::string_view name, const std::filesystem::path& file,
                                           const DeployOptions& options) const {
  SENNIT_ASSIGN_OR_RETURN(const std::shared_ptr<Buffer> model, Buffer::MapFile(file));
  return DeployModel(*connection_->management, name, model->bytes(), options);
}

absl::StatusOr<std::vector<Client::ModelStatus>> Client::ListModels() const {
  grpc::ClientContext context;
  v1::ListModelsResponse response;
  SENNIT_RETURN_IF_ERROR(FromGrpc(connection_->management->ListModels(&context, {}, &response)));
  std::vector<ModelStatus> models;
  for (const auto& model : response.models()) {
    models.push_back({model.name(), model.version(), model.state(), model.reason()});
  }
  return models;
}

absl::StatusOr<Client::ModelDescription> Client::DescribeModel(std::string_view name) const {
  grpc::ClientContext context;
  v1::DescribeModelRequest request;
  request.set_name(std::string(name));
  v1::DescribeModelResponse response;
  const absl::Status status =
      FromGrpc(connection_->management->DescribeModel(&context, request, &response));
  // Another server of the Open Inference Protocol, which knows no labels.
  if (absl::IsUnimplemented(status)) return DescribeByMetadata(*connection_->inference, name);
  SENNIT_RETURN_IF_ERROR(status);
  ModelDescription description = DescriptionOfPorts(response);
  description.version = response.version();
  description.labels.assign(response.labels().begin(), response.labels().end());
  return description;
}

absl::StatusOr<Client::Explanation> Client::Explain(std::string_view name) const {
  grpc::ClientContext context;
  v1::ExplainRequest request;
  request.set_name(std::string(name));
  v1::ExplainResponse response;
  SENNIT_RETURN_IF_ERROR(FromGrpc(connection_->management->Explain(&context, request, &response)));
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
  grpc::ClientContext context;
  v1::ListWorkersResponse response;
  SENNIT_RETURN_IF_ERROR(FromGrpc(connection_->management->ListWorkers(&context, {}, &response)));
  std::vector<WorkerStatus> workers;
  for (const auto& worker : response.workers()) {
    workers.push_back(
        {worker.id(), worker.pid(), worker.backend(), worker.state(), worker.address()});
  }
  return workers;
}

}  // namespace sennit
