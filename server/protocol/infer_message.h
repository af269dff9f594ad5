// The protocol's inference messages, decoded and encoded.
#pragma once

#include <list>
#include <string>

#include "proto/inference.pb.h"
#include "server/inference/request.h"

namespace sennit::server {

// The raw form of typed inputs that protobuf lays out differently.
using Conversions = std::list<std::string>;

// The result points into both arguments.
absl::StatusOr<Request> DecodeRequest(const inference::ModelInferRequest& message,
                                      Conversions& conversions);
// Fills in the version and the outputs.
absl::Status EncodeReply(const Reply& reply, inference::ModelInferResponse& response);

}  // namespace sennit::server
