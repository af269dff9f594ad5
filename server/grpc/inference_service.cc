#include <string>

#include "server/grpc/infer_calls.h"
#include "server/grpc/methods.h"
#include "server/grpc/services.h"
#include "server/protocol/control.h"

namespace sennit::server {

void AddInferenceService(Methods& methods, const ServiceBacking& backing,
                         const std::stop_token& shutdown) {
  const std::string prefix = "inference.GRPCInferenceService/";
  const RequestPath& path = backing.path;
  methods.Add(prefix + "ModelInfer", Right::kInference,
              [&path](const std::shared_ptr<Call>& call) { ServeInfer(call, path); });
  methods.Add(prefix + "ModelStreamInfer", Right::kInference,
              [&path, shutdown](const std::shared_ptr<Call>& call) {
                ServeInferStream(call, path, shutdown);
              });

  const auto add = [&](const char* name, std::optional<Right> right, auto answer) {
    methods.AddUnary(prefix + name, right, &backing.control, answer);
  };
  add("ServerLive", kAnyone, &Control::ServerLive);
  add("ServerReady", kAnyone, &Control::ServerReady);
  add("ModelReady", kAnyone, &Control::ModelReady);
  add("ServerMetadata", Right::kInference, &Control::ServerMetadata);
  add("ModelMetadata", Right::kInference, &Control::ModelMetadata);
  add("ModelConfig", Right::kInference, &Control::ModelConfig);
  add("ModelStatistics", Right::kInference, &Control::ModelStatistics);
  add("RepositoryIndex", Right::kInference, &Control::RepositoryIndex);
  add("RepositoryModelLoad", Right::kAdmin, &Control::RepositoryModelLoad);
  add("RepositoryModelUnload", Right::kAdmin, &Control::RepositoryModelUnload);
  add("SystemSharedMemoryStatus", Right::kInference, &Control::SystemSharedMemoryStatus);
  add("SystemSharedMemoryRegister", Right::kInference, &Control::SystemSharedMemoryRegister);
  add("SystemSharedMemoryUnregister", Right::kInference, &Control::SystemSharedMemoryUnregister);

  // There are never any CUDA regions, but clients' clean-up code asks. The two methods' messages
  // are the same on the wire.
  for (const char* name : {"CudaSharedMemoryStatus", "CudaSharedMemoryUnregister"}) {
    methods.Add(prefix + name, Right::kInference, [](const std::shared_ptr<Call>& call) {
      const auto request = std::make_shared<inference::CudaSharedMemoryStatusRequest>();
      call->ReadRequest(
          *request, [call, request] { call->Reply(inference::CudaSharedMemoryStatusResponse()); });
    });
  }
}

}  // namespace sennit::server
