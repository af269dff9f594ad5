// The calls of ModelInfer and ModelStreamInfer.
#pragma once

#include <memory>
#include <stop_token>

#include "server/grpc/call.h"
#include "server/inference/request_path.h"

namespace sennit::server {

void ServeInfer(const std::shared_ptr<Call>& call, const RequestPath& path);

// Requests run concurrently and are answered in order. The stream stops reading while too many
// are unanswered, which holds the client back through flow control. On `shutdown` it answers what
// it has read, and ends.
void ServeInferStream(const std::shared_ptr<Call>& call, const RequestPath& path,
                      const std::stop_token& shutdown);

}  // namespace sennit::server
