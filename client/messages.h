// Requests and responses as the Open Inference Protocol has them. Not part of the SDK.
#pragma once

#include "client/client.h"
#include "proto/inference.pb.h"

namespace sennit {

absl::StatusOr<inference::ModelInferRequest> EncodeRequest(const Client::Request& request);
absl::StatusOr<Client::Response> DecodeResponse(const inference::ModelInferResponse& message);

}  // namespace sennit
