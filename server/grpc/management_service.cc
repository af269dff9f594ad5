#include <algorithm>

#include "graph/core/status.h"
#include "proto/management.pb.h"
#include "server/grpc/blocking_reader.h"
#include "server/grpc/methods.h"
#include "server/grpc/services.h"
#include "server/log.h"
#include "server/protocol/wire.h"
#include "server/repository/repository.h"

namespace sennit::server {
namespace {

// The sizes in the manifest are what tells a whole upload from an interrupted one.
absl::Status ReceiveFiles(const v1::DeployRequest::Manifest& manifest, BlockingReader& reader,
                          Upload& upload) {
  uint64_t announced = 0;
  for (const v1::DeployRequest::File& file : manifest.files()) {
    // The first check keeps the sum from overflowing.
    SENNIT_RETURN_IF_ERROR(upload.CheckRoomFor(file.size()));
    SENNIT_RETURN_IF_ERROR(upload.CheckRoomFor(announced += file.size()));
  }
  v1::DeployRequest message;
  std::string_view unstored;
  for (const v1::DeployRequest::File& file : manifest.files()) {
    SENNIT_RETURN_IF_ERROR(upload.AddFile(file.path()));
    for (uint64_t stored = 0; stored < file.size();) {
      if (unstored.empty()) {
        if (!reader.Read(&message) || message.has_manifest()) {
          return Invalid("'%s' ended after %d of its %d bytes", file.path(), stored, file.size());
        }
        unstored = message.data();
      }
      const std::string_view part = unstored.substr(0, file.size() - stored);
      SENNIT_RETURN_IF_ERROR(upload.Append(part));
      stored += part.size();
      unstored.remove_prefix(part.size());
    }
  }
  if (!unstored.empty() || reader.Read(&message)) {
    return Invalid("the upload has more data than its manifest lists");
  }
  return reader.status();
}

absl::StatusOr<int64_t> ReceiveModel(Repository& repository, BlockingReader& reader) {
  v1::DeployRequest first;
  if (!reader.Read(&first) || !first.has_manifest()) {
    return Invalid("an upload must start with its manifest");
  }
  SENNIT_ASSIGN_OR_RETURN(const std::unique_ptr<Upload> upload,
                          repository.BeginUpload(first.manifest().name()));
  SENNIT_RETURN_IF_ERROR(ReceiveFiles(first.manifest(), reader, *upload));
  return repository.AddVersion(*upload);
}

void DescribeTensors(const std::vector<TensorSpec>& specs,
                     google::protobuf::RepeatedPtrField<v1::DescribeModelResponse::Tensor>* out) {
  for (const TensorSpec& spec : specs) {
    v1::DescribeModelResponse::Tensor& tensor = *out->Add();
    DescribeTensor(spec, tensor);
    tensor.set_unknown_rank(!spec.dims);
  }
}

void ExplainPartition(const PartitionInfo& info, v1::ExplainResponse::Partition& out) {
  out.set_backend(info.backend);
  out.mutable_workers()->Add(info.workers.begin(), info.workers.end());
  for (const std::string& node : info.nodes) out.add_nodes(Printable(node));
  out.set_flops(info.flops);
  out.set_weight_bytes(info.weight_bytes);
  out.set_arena_bytes(info.arena_bytes);
  out.set_memory_bytes(info.memory_bytes);
  out.set_received_bytes(info.received_bytes);
  out.set_cut_reason(Printable(info.cut_reason));
  for (const PartitionInfo::HostReason& host : info.host_reasons) {
    v1::ExplainResponse::HostReason& entry = *out.add_host_reasons();
    entry.set_reason(Printable(host.reason));
    for (const std::string& node : host.nodes) entry.add_nodes(Printable(node));
  }
}

class ManagementService {
 public:
  ManagementService(Repository& repository, const Scheduler& scheduler)
      : repository_(repository), scheduler_(scheduler) {}

  absl::StatusOr<v1::DeployResponse> Deploy(Call& call) const {
    BlockingReader reader(call);
    const absl::StatusOr<int64_t> version = ReceiveModel(repository_, reader);
    SENNIT_RETURN_IF_ERROR(reader.status());
    SENNIT_RETURN_IF_ERROR(version.status());
    v1::DeployResponse response;
    response.set_version(*version);
    return response;
  }

  absl::StatusOr<v1::ListModelsResponse> ListModels(
      const v1::ListModelsRequest& /*request*/) const {
    v1::ListModelsResponse response;
    for (const ModelListing& listing : repository_.List()) {
      v1::ListModelsResponse::Model& model = *response.add_models();
      model.set_name(listing.name);
      model.set_version(listing.version);
      model.set_state(std::string(listing.state));
      model.set_reason(listing.reason);
    }
    return response;
  }

  absl::StatusOr<v1::DescribeModelResponse> DescribeModel(
      const v1::DescribeModelRequest& request) const {
    v1::DescribeModelResponse response;
    const auto found = repository_.Find(request.name());
    if (!found.ok()) return found.status();
    const ServedModel& served = **found;
    response.set_version(served.version);
    DescribeTensors(served.model->signature().inputs, response.mutable_inputs());
    DescribeTensors(served.model->signature().outputs, response.mutable_outputs());
    for (const std::string& label : served.shared_labels()) response.add_labels(label);
    return response;
  }

  absl::StatusOr<v1::ExplainResponse> Explain(const v1::ExplainRequest& request) const {
    v1::ExplainResponse response;
    const auto found = repository_.Find(request.name());
    if (!found.ok()) return found.status();
    const ServedModel& served = **found;
    response.set_version(served.version);
    for (const PartitionInfo& partition : served.model->partitions()) {
      ExplainPartition(partition, *response.add_partitions());
    }
    response.set_batching_obstacle(Printable(served.model->batching_obstacle()));
    return response;
  }

  absl::StatusOr<v1::ListWorkersResponse> ListWorkers(
      const v1::ListWorkersRequest& /*request*/) const {
    v1::ListWorkersResponse response;
    for (const WorkerInfo& info : scheduler_.workers()) {
      v1::ListWorkersResponse::Worker& worker = *response.add_workers();
      worker.set_id(info.id);
      worker.set_pid(info.pid);
      worker.set_backend(Printable(info.backend));
      worker.set_address(info.address);
      worker.set_state(std::string(ToString(info.state)));
    }
    return response;
  }

 private:
  Repository& repository_;
  const Scheduler& scheduler_;
};

}  // namespace

void AddManagementService(Methods& methods, const ServiceBacking& backing) {
  const auto service = std::make_shared<ManagementService>(backing.repository, backing.scheduler);
  const std::string prefix = "sennit.v1.Management/";
  const auto add_query = [&](const char* name, auto answer) {
    methods.AddUnary(prefix + name, Right::kInference, service, answer);
  };
  add_query("ListModels", &ManagementService::ListModels);
  add_query("DescribeModel", &ManagementService::DescribeModel);
  add_query("Explain", &ManagementService::Explain);
  add_query("ListWorkers", &ManagementService::ListWorkers);
  methods.AddBlocking(
      prefix + "Deploy", Right::kAdmin,
      [service](const std::shared_ptr<Call>& call) { ReplyOrFail(*call, service->Deploy(*call)); });
}

}  // namespace sennit::server
