#include <utility>

#include "server/grpc/infer_calls.h"
#include "server/grpc/services.h"
#include "server/grpc/wire.h"

namespace sennit::server {
namespace {

template <typename Response>
grpc::Status Deliver(absl::StatusOr<Response> answer, Response& response) {
  if (answer.ok()) response = *std::move(answer);
  return ToGrpc(answer.status());
}

class InferenceService final : public QueuedInferenceService {
 public:
  explicit InferenceService(const Control& control) : control_(control) {}

  grpc::Status ServerLive(grpc::ServerContext* /*context*/,
                          const inference::ServerLiveRequest* request,
                          inference::ServerLiveResponse* response) override {
    return Deliver(control_.ServerLive(*request), *response);
  }

  grpc::Status ServerReady(grpc::ServerContext* /*context*/,
                           const inference::ServerReadyRequest* request,
                           inference::ServerReadyResponse* response) override {
    return Deliver(control_.ServerReady(*request), *response);
  }

  grpc::Status ModelReady(grpc::ServerContext* /*context*/,
                          const inference::ModelReadyRequest* request,
                          inference::ModelReadyResponse* response) override {
    return Deliver(control_.ModelReady(*request), *response);
  }

  grpc::Status ServerMetadata(grpc::ServerContext* /*context*/,
                              const inference::ServerMetadataRequest* request,
                              inference::ServerMetadataResponse* response) override {
    return Deliver(control_.ServerMetadata(*request), *response);
  }

  grpc::Status ModelMetadata(grpc::ServerContext* /*context*/,
                             const inference::ModelMetadataRequest* request,
                             inference::ModelMetadataResponse* response) override {
    return Deliver(control_.ModelMetadata(*request), *response);
  }

  grpc::Status ModelConfig(grpc::ServerContext* /*context*/,
                           const inference::ModelConfigRequest* request,
                           inference::ModelConfigResponse* response) override {
    return Deliver(control_.ModelConfig(*request), *response);
  }

  grpc::Status ModelStatistics(grpc::ServerContext* /*context*/,
                               const inference::ModelStatisticsRequest* request,
                               inference::ModelStatisticsResponse* response) override {
    return Deliver(control_.ModelStatistics(*request), *response);
  }

  grpc::Status RepositoryIndex(grpc::ServerContext* /*context*/,
                               const inference::RepositoryIndexRequest* request,
                               inference::RepositoryIndexResponse* response) override {
    return Deliver(control_.RepositoryIndex(*request), *response);
  }

  grpc::Status RepositoryModelLoad(grpc::ServerContext* /*context*/,
                                   const inference::RepositoryModelLoadRequest* request,
                                   inference::RepositoryModelLoadResponse* response) override {
    return Deliver(control_.RepositoryModelLoad(*request), *response);
  }

  grpc::Status RepositoryModelUnload(grpc::ServerContext* /*context*/,
                                     const inference::RepositoryModelUnloadRequest* request,
                                     inference::RepositoryModelUnloadResponse* response) override {
    return Deliver(control_.RepositoryModelUnload(*request), *response);
  }

  grpc::Status SystemSharedMemoryStatus(
      grpc::ServerContext* /*context*/, const inference::SystemSharedMemoryStatusRequest* request,
      inference::SystemSharedMemoryStatusResponse* response) override {
    return Deliver(control_.SystemSharedMemoryStatus(*request), *response);
  }

  grpc::Status SystemSharedMemoryRegister(
      grpc::ServerContext* /*context*/, const inference::SystemSharedMemoryRegisterRequest* request,
      inference::SystemSharedMemoryRegisterResponse* response) override {
    return Deliver(control_.SystemSharedMemoryRegister(*request), *response);
  }

  grpc::Status SystemSharedMemoryUnregister(
      grpc::ServerContext* /*context*/,
      const inference::SystemSharedMemoryUnregisterRequest* request,
      inference::SystemSharedMemoryUnregisterResponse* response) override {
    return Deliver(control_.SystemSharedMemoryUnregister(*request), *response);
  }

  grpc::Status CudaSharedMemoryStatus(
      grpc::ServerContext* /*context*/, const inference::CudaSharedMemoryStatusRequest* /*request*/,
      inference::CudaSharedMemoryStatusResponse* /*response*/) override {
    return grpc::Status::OK;
  }

  grpc::Status CudaSharedMemoryUnregister(
      grpc::ServerContext* /*context*/,
      const inference::CudaSharedMemoryUnregisterRequest* /*request*/,
      inference::CudaSharedMemoryUnregisterResponse* /*response*/) override {
    return grpc::Status::OK;
  }

 private:
  const Control& control_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeInferenceService(const Control& control, const RequestPath& path,
                                                    const std::stop_token& shutdown,
                                                    CallQueue& calls) {
  auto service = std::make_unique<InferenceService>(control);
  calls.AddMethod([&served = *service, &path] { return MakeInferCall(served, path); });
  calls.AddMethod(
      [&served = *service, &path, shutdown] { return MakeInferStream(served, path, shutdown); });
  return service;
}

}  // namespace sennit::server
