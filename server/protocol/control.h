// Every call of the protocol but inference. gRPC and REST both answer from it.
#pragma once

#include "absl/status/statusor.h"
#include "proto/inference.pb.h"

namespace sennit::server {

class ClientRegions;
class Repository;

// Thread-safe. Loading and unloading block until they are done, and the index reads the disk.
class Control {
 public:
  // The arguments must outlive it.
  Control(Repository& repository, ClientRegions& regions)
      : repository_(repository), regions_(regions) {}

  absl::StatusOr<inference::ServerLiveResponse> ServerLive(
      const inference::ServerLiveRequest& request) const;
  absl::StatusOr<inference::ServerReadyResponse> ServerReady(
      const inference::ServerReadyRequest& request) const;
  absl::StatusOr<inference::ModelReadyResponse> ModelReady(
      const inference::ModelReadyRequest& request) const;
  absl::StatusOr<inference::ServerMetadataResponse> ServerMetadata(
      const inference::ServerMetadataRequest& request) const;
  absl::StatusOr<inference::ModelMetadataResponse> ModelMetadata(
      const inference::ModelMetadataRequest& request) const;
  absl::StatusOr<inference::ModelConfigResponse> ModelConfig(
      const inference::ModelConfigRequest& request) const;

  absl::StatusOr<inference::ModelStatisticsResponse> ModelStatistics(
      const inference::ModelStatisticsRequest& request) const;

  absl::StatusOr<inference::RepositoryIndexResponse> RepositoryIndex(
      const inference::RepositoryIndexRequest& request) const;
  absl::StatusOr<inference::RepositoryModelLoadResponse> RepositoryModelLoad(
      const inference::RepositoryModelLoadRequest& request) const;
  absl::StatusOr<inference::RepositoryModelUnloadResponse> RepositoryModelUnload(
      const inference::RepositoryModelUnloadRequest& request) const;

  absl::StatusOr<inference::SystemSharedMemoryStatusResponse> SystemSharedMemoryStatus(
      const inference::SystemSharedMemoryStatusRequest& request) const;
  absl::StatusOr<inference::SystemSharedMemoryRegisterResponse> SystemSharedMemoryRegister(
      const inference::SystemSharedMemoryRegisterRequest& request) const;
  absl::StatusOr<inference::SystemSharedMemoryUnregisterResponse> SystemSharedMemoryUnregister(
      const inference::SystemSharedMemoryUnregisterRequest& request) const;

 private:
  Repository& repository_;
  ClientRegions& regions_;
};

}  // namespace sennit::server
