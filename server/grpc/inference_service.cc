#include <grpcpp/support/message_allocator.h>

#include <optional>
#include <utility>

#include "absl/strings/ascii.h"
#include "graph/core/status.h"
#include "proto/inference.grpc.pb.h"
#include "server/grpc/infer_codec.h"
#include "server/grpc/infer_stream.h"
#include "server/grpc/services.h"
#include "server/grpc/wire.h"
#include "server/repository/layout.h"

namespace sennit::server {
namespace {

using inference::GRPCInferenceService;
using inference::ModelRepositoryParameter;

void SetDuration(uint64_t count, std::chrono::nanoseconds time,
                 inference::StatisticDuration* duration) {
  duration->set_count(count);
  duration->set_ns(time.count());
}

void EncodeStatistics(const ServedModel& served, inference::ModelStatistics& message) {
  const Statistics::Totals totals = served.statistics->totals();
  message.set_name(served.name);
  message.set_version(std::to_string(served.version));
  message.set_last_inference(totals.last_request.time_since_epoch() / std::chrono::milliseconds(1));
  message.set_inference_count(totals.rows);
  message.set_execution_count(totals.runs);
  inference::InferStatistics& stages = *message.mutable_inference_stats();
  SetDuration(totals.successes, totals.times.total, stages.mutable_success());
  SetDuration(totals.failures(), totals.failure_time, stages.mutable_fail());
  SetDuration(totals.successes, totals.times.queue, stages.mutable_queue());
  SetDuration(totals.successes, totals.times.input, stages.mutable_compute_input());
  SetDuration(totals.successes, totals.times.compute, stages.mutable_compute_infer());
  SetDuration(totals.successes, totals.times.output, stages.mutable_compute_output());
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

// Lets a call free its request early. Otherwise every queued input would be in memory twice.
class InferMessages final
    : public grpc::MessageAllocator<inference::ModelInferRequest, inference::ModelInferResponse> {
 public:
  using Holder = grpc::MessageHolder<inference::ModelInferRequest, inference::ModelInferResponse>;

  Holder* AllocateMessages() override { return new Pair; }

 private:
  class Pair final : public Holder {
   public:
    Pair() {
      set_request(&request_.emplace());
      set_response(&response_);
    }
    void FreeRequest() override { request_.reset(); }
    void Release() override { delete this; }

   private:
    std::optional<inference::ModelInferRequest> request_;
    inference::ModelInferResponse response_;
  };
};

// gRPC also cancels a call whose deadline has passed.
class InferCall final : public grpc::ServerUnaryReactor {
 public:
  std::stop_token cancelled() const { return cancel_.get_token(); }
  void OnCancel() override { cancel_.request_stop(); }
  void OnDone() override { delete this; }

 private:
  std::stop_source cancel_;
};

class InferenceService final : public GRPCInferenceService::WithCallbackMethod_ModelInfer<
                                   GRPCInferenceService::WithCallbackMethod_ModelStreamInfer<
                                       GRPCInferenceService::Service>> {
 public:
  InferenceService(Repository& repository, const RequestPath& path, std::stop_token shutdown)
      : repository_(repository), path_(path), shutdown_(std::move(shutdown)) {
    SetMessageAllocatorFor_ModelInfer(&messages_);
  }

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

  grpc::ServerUnaryReactor* ModelInfer(grpc::CallbackServerContext* context,
                                       const inference::ModelInferRequest* request,
                                       inference::ModelInferResponse* response) override {
    auto* const reactor = new InferCall;
    InferMessage(path_, *request, *response, reactor->cancelled(),
                 [reactor](const absl::Status& status) { reactor->Finish(ToGrpc(status)); });
    context->GetRpcAllocatorState()->FreeRequest();
    return reactor;
  }

  InferStreamReactor* ModelStreamInfer(grpc::CallbackServerContext* context) override {
    return StartInferStream(*context, path_, shutdown_);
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
  const RequestPath& path_;
  const std::stop_token shutdown_;
  InferMessages messages_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeInferenceService(Repository& repository, const RequestPath& path,
                                                    std::stop_token shutdown) {
  return std::make_unique<InferenceService>(repository, path, std::move(shutdown));
}

}  // namespace sennit::server
