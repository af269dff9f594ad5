// Between the protocol's inference messages and the request path.
#pragma once

#include <chrono>
#include <functional>
#include <optional>

#include "proto/inference.pb.h"
#include "server/inference/request_path.h"

namespace sennit::server {

// Decodes `request`, runs it, and fills `response` before calling `done`. After a failure the
// response holds only the request's id and model name. `done` is called as a `ReplyCallback` is,
// and `request` is read for as long as `RequestPath::Infer` reads its own.
void InferMessage(const RequestPath& path, const inference::ModelInferRequest& request,
                  inference::ModelInferResponse& response, std::stop_token cancel,
                  std::optional<std::chrono::steady_clock::time_point> needed_by,
                  std::function<void(const absl::Status&)> done);

}  // namespace sennit::server
