// The calls of ModelInfer and ModelStreamInfer.
#pragma once

#include <memory>
#include <stop_token>

#include "proto/inference.grpc.pb.h"
#include "server/grpc/call_queue.h"
#include "server/inference/request_path.h"

namespace sennit::server {

using QueuedInferenceService = inference::GRPCInferenceService::WithAsyncMethod_ModelInfer<
    inference::GRPCInferenceService::WithAsyncMethod_ModelStreamInfer<
        inference::GRPCInferenceService::Service>>;

std::shared_ptr<QueuedCall> MakeInferCall(QueuedInferenceService& service, const RequestPath& path);

// Requests run concurrently and are answered in order. The stream stops reading while too many
// are unanswered, which holds the client back through flow control. On `shutdown` it answers what
// it has read and ends with UNAVAILABLE.
std::shared_ptr<QueuedCall> MakeInferStream(QueuedInferenceService& service,
                                            const RequestPath& path, std::stop_token shutdown);

}  // namespace sennit::server
