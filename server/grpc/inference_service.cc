#include <optional>
#include <utility>

#include "absl/strings/ascii.h"
#include "graph/core/status.h"
#include "server/grpc/infer_calls.h"
#include "server/grpc/services.h"
#include "server/grpc/wire.h"
#include "server/repository/layout.h"

namespace sennit::server {
namespace {

using inference::ModelRepositoryParameter;

void SetDuration(const Statistics::Tally& tally, inference::StatisticDuration* duration) {
  duration->set_count(tally.count);
  duration->set_ns(tally.time.count());
}

void SetCompute(const Statistics::ComputeTallies& tallies, auto& message) {
  SetDuration(tallies.input, message.mutable_compute_input());
  SetDuration(tallies.infer, message.mutable_compute_infer());
  SetDuration(tallies.output, message.mutable_compute_output());
}

void EncodeStatistics(const ServedModel& served, inference::ModelStatistics& message) {
  const Statistics::Totals totals = served.statistics->totals();
  message.set_name(served.name);
  message.set_version(std::to_string(served.version));
  message.set_last_inference(totals.last_request.time_since_epoch() / std::chrono::milliseconds(1));
  message.set_inference_count(totals.rows);
  message.set_execution_count(totals.runs);
  inference::InferStatistics& stages = *message.mutable_inference_stats();
  SetDuration(totals.success, stages.mutable_success());
  SetDuration(totals.failure, stages.mutable_fail());
  SetDuration(totals.queue, stages.mutable_queue());
  SetDuration(totals.cache_hit, stages.mutable_cache_hit());
  SetDuration(totals.cache_miss, stages.mutable_cache_miss());
  SetCompute(totals.compute, stages);
  for (const auto& [rows, tallies] : totals.batches) {
    inference::InferBatchStatistics& batch = *message.add_batch_stats();
    batch.set_batch_size(rows);
    SetCompute(tallies, batch);
  }
}

// KServe's messages have the model's name where Triton's have the repository's.
const std::string& NameIn(const auto& request) {
  return request.model_name().empty() ? request.repository_name() : request.model_name();
}

// Contents, by path in the model's folder.
using UploadedFiles = std::map<std::string_view, std::string_view>;

// Files from outside the version's folder go into it too, so older versions keep their own.
absl::Status InstallFiles(Repository& repository, const std::string& name,
                          const UploadedFiles& files) {
  SENNIT_ASSIGN_OR_RETURN(const std::unique_ptr<Upload> upload, repository.BeginUpload());
  std::optional<int64_t> version;
  for (const auto& [path_in_model, contents] : files) {
    std::string_view path = path_in_model;
    const size_t slash = path.find('/');
    if (const auto folder = ParseVersion(path.substr(0, slash)); folder && slash != path.npos) {
      if (version && version != folder) {
        return Invalid("upload one version at a time, not %d and %d", *version, *folder);
      }
      version = folder;
      path.remove_prefix(slash + 1);
    }
    SENNIT_RETURN_IF_ERROR(upload->AddFile(path));
    SENNIT_RETURN_IF_ERROR(upload->Append(contents));
  }
  if (!version) return Invalid("the upload has no version; send 'file:1/%s'", kModelFile);
  return repository.Install(name, *upload, *version).status();
}

absl::Status LoadModel(Repository& repository,
                       const inference::RepositoryModelLoadRequest& request) {
  constexpr std::string_view kFilePrefix = "file:";
  const std::string& name = NameIn(request);
  SENNIT_RETURN_IF_ERROR(CheckModelName(name));
  UploadedFiles files;
  for (const auto& [key, value] : request.parameters()) {
    if (key == "config") {
      LogWarning(absl::StrFormat(
          "the config sent for '%s' is not applied; inputs and outputs are the ONNX file's", name));
    } else if (!key.starts_with(kFilePrefix)) {
      return Invalid("unknown load parameter '%s'; expected 'config' or 'file:<path>'", key);
    } else if (value.parameter_choice_case() != ModelRepositoryParameter::kBytesParam) {
      return Invalid("parameter '%s' must be a bytes_param", key);
    } else {
      files[std::string_view(key).substr(kFilePrefix.size())] = value.bytes_param();
    }
  }
  return files.empty() ? repository.Load(name) : InstallFiles(repository, name, files);
}

class InferenceService final : public QueuedInferenceService {
 public:
  explicit InferenceService(Repository& repository) : repository_(repository) {}

  grpc::Status ServerLive(grpc::ServerContext* /*context*/,
                          const inference::ServerLiveRequest* /*request*/,
                          inference::ServerLiveResponse* response) override {
    response->set_live(true);
    return grpc::Status::OK;
  }

  grpc::Status ServerReady(grpc::ServerContext* /*context*/,
                           const inference::ServerReadyRequest* /*request*/,
                           inference::ServerReadyResponse* response) override {
    response->set_ready(repository_.ready());
    return grpc::Status::OK;
  }

  grpc::Status ModelReady(grpc::ServerContext* /*context*/,
                          const inference::ModelReadyRequest* request,
                          inference::ModelReadyResponse* response) override {
    const auto served = repository_.Find(request->name(), request->version());
    response->set_ready(served.ok() && (*served)->model->ready());
    return grpc::Status::OK;
  }

  grpc::Status ServerMetadata(grpc::ServerContext* /*context*/,
                              const inference::ServerMetadataRequest* /*request*/,
                              inference::ServerMetadataResponse* response) override {
    response->set_name("sennit");
    response->set_version(SENNIT_VERSION);
    for (const char* extension : {"classification", "model_repository", "statistics"}) {
      response->add_extensions(extension);
    }
    return grpc::Status::OK;
  }

  grpc::Status ModelMetadata(grpc::ServerContext* /*context*/,
                             const inference::ModelMetadataRequest* request,
                             inference::ModelMetadataResponse* response) override {
    const auto found = repository_.Find(request->name(), request->version());
    if (!found.ok()) return ToGrpc(found.status());
    const ServedModel& served = **found;
    response->set_name(served.name);
    response->add_versions(std::to_string(served.version));
    response->set_platform("onnx_onnxv1");
    const Signature& signature = served.model->signature();
    for (const TensorSpec& spec : signature.inputs) DescribeTensor(spec, *response->add_inputs());
    for (const TensorSpec& spec : signature.outputs) DescribeTensor(spec, *response->add_outputs());
    return grpc::Status::OK;
  }

  grpc::Status ModelStatistics(grpc::ServerContext* /*context*/,
                               const inference::ModelStatisticsRequest* request,
                               inference::ModelStatisticsResponse* response) override {
    if (request->name().empty()) {
      for (const auto& served : repository_.served()) {
        EncodeStatistics(*served, *response->add_model_stats());
      }
      return grpc::Status::OK;
    }
    const auto served = repository_.Find(request->name(), request->version());
    if (served.ok()) EncodeStatistics(**served, *response->add_model_stats());
    return ToGrpc(served.status());
  }

  grpc::Status RepositoryIndex(grpc::ServerContext* /*context*/,
                               const inference::RepositoryIndexRequest* request,
                               inference::RepositoryIndexResponse* response) override {
    for (const ModelListing& listing : repository_.List()) {
      if (request->ready() && listing.state != "ready") continue;
      auto& model = *response->add_models();
      model.set_name(listing.name);
      if (listing.version != 0) model.set_version(std::to_string(listing.version));
      model.set_state(absl::AsciiStrToUpper(std::string(listing.state)));
      model.set_reason(listing.reason);
    }
    return grpc::Status::OK;
  }

  grpc::Status RepositoryModelLoad(grpc::ServerContext* /*context*/,
                                   const inference::RepositoryModelLoadRequest* request,
                                   inference::RepositoryModelLoadResponse* /*response*/) override {
    return ToGrpc(LoadModel(repository_, *request));
  }

  grpc::Status RepositoryModelUnload(
      grpc::ServerContext* /*context*/, const inference::RepositoryModelUnloadRequest* request,
      inference::RepositoryModelUnloadResponse* /*response*/) override {
    return ToGrpc(repository_.Unload(NameIn(*request)));
  }

 private:
  Repository& repository_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeInferenceService(Repository& repository, const RequestPath& path,
                                                    const std::stop_token& shutdown,
                                                    CallQueue& calls) {
  auto service = std::make_unique<InferenceService>(repository);
  calls.AddMethod([&served = *service, &path] { return MakeInferCall(served, path); });
  calls.AddMethod(
      [&served = *service, &path, shutdown] { return MakeInferStream(served, path, shutdown); });
  return service;
}

}  // namespace sennit::server
