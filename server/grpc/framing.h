// Between messages and the bytes that gRPC carries.
#pragma once

#include <google/protobuf/message_lite.h>
#include <grpcpp/support/byte_buffer.h>

#include "absl/status/statusor.h"
#include "server/options.h"

namespace sennit::server {

// RESOURCE_EXHAUSTED past a limit. The server must leave decompression to this function, which
// stops at the limit. gRPC 1.51 inflates all, to a thousand times the size, before it checks.
absl::Status ParseMessage(grpc::ByteBuffer& bytes, const Limits& limits,
                          google::protobuf::MessageLite& message);

absl::StatusOr<grpc::ByteBuffer> SerializeMessage(const google::protobuf::MessageLite& message);

}  // namespace sennit::server
