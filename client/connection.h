// What the client's source files share. Not part of the SDK.
#pragma once

#include <memory>

#include "client/client.h"
#include "proto/inference.grpc.pb.h"
#include "proto/management.grpc.pb.h"

namespace sennit {

struct Client::Connection {
  std::unique_ptr<inference::GRPCInferenceService::Stub> inference;
  std::unique_ptr<v1::Management::Stub> management;
};

inline absl::Status FromGrpc(const grpc::Status& status) {
  return {static_cast<absl::StatusCode>(status.error_code()), status.error_message()};
}

}  // namespace sennit
