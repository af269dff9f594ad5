// One ModelStreamInfer call.
#pragma once

#include <grpcpp/server_context.h>
#include <grpcpp/support/server_callback.h>

#include <stop_token>

#include "proto/inference.pb.h"
#include "server/inference/request_path.h"

namespace sennit::server {

using InferStreamReactor =
    grpc::ServerBidiReactor<inference::ModelInferRequest, inference::ModelStreamInferResponse>;

// Requests run concurrently and are answered in order. The stream stops reading while too many
// are unanswered, which holds the client back through flow control. On `shutdown` it answers what
// it has read and ends with UNAVAILABLE. The reactor frees itself.
InferStreamReactor* StartInferStream(const grpc::CallbackServerContext& context,
                                     const RequestPath& path, const std::stop_token& shutdown);

}  // namespace sennit::server
