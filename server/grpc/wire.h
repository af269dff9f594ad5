// Statuses on their way to a gRPC client.
#pragma once

#include <grpcpp/support/status.h>

#include "server/protocol/wire.h"

namespace sennit::server {

inline grpc::Status ToGrpc(const absl::Status& status) {
  return {static_cast<grpc::StatusCode>(status.code()), WireMessage(status)};
}

}  // namespace sennit::server
