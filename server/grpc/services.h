// The gRPC services. Inference runs on a `CallQueue`, and holds no thread while it waits. The other
// calls are synchronous, because some wait for the disk or for a model to load.
#pragma once

#include <grpcpp/impl/service_type.h>

#include <memory>
#include <stop_token>

#include "server/grpc/call_queue.h"
#include "server/inference/request_path.h"
#include "server/protocol/control.h"
#include "server/repository/repository.h"

namespace sennit::server {

// inference.GRPCInferenceService. Its streams end on `shutdown`.
std::unique_ptr<grpc::Service> MakeInferenceService(const Control& control, const RequestPath& path,
                                                    const std::stop_token& shutdown,
                                                    CallQueue& calls);
// sennit.v1.Management.
std::unique_ptr<grpc::Service> MakeManagementService(Repository& repository,
                                                     const Scheduler& scheduler);

}  // namespace sennit::server
