#include "server/grpc/framing.h"

#include <grpcpp/impl/codegen/proto_utils.h>

#include <algorithm>
#include <limits>

#include "graph/core/status.h"
#include "server/http/compression.h"

namespace sennit::server {
namespace {

using MessageTraits = grpc::SerializationTraits<google::protobuf::MessageLite>;

constexpr size_t kMostProtobufBytes = std::numeric_limits<int32_t>::max();

// The wrapper has no accessor for this, but asserts that it is a pointer to the C structure.
bool IsCompressed(const grpc::ByteBuffer& bytes) {
  return reinterpret_cast<grpc_byte_buffer* const&>(bytes)->data.raw.compression !=
         GRPC_COMPRESS_NONE;
}

absl::StatusOr<std::string> Inflated(const grpc::ByteBuffer& bytes, size_t limit) {
  grpc::Slice whole;
  if (!bytes.DumpToSingleSlice(&whole).ok()) return absl::InternalError("cannot read a message");
  // This takes either of the two wrappers.
  return Decompress({whole.begin(), whole.end()}, "gzip", limit);
}

}  // namespace

absl::Status ParseMessage(grpc::ByteBuffer& bytes, const Limits& limits,
                          google::protobuf::MessageLite& message) {
  const size_t limit = std::min(limits.message_bytes, kMostProtobufBytes);
  if (bytes.Length() > limit) {
    return Error(absl::StatusCode::kResourceExhausted,
                 "the message has %d bytes; the limit is %d (--max-message-size)", bytes.Length(),
                 limit);
  }
  bool parsed = false;
  if (bytes.Length() > 0 && IsCompressed(bytes)) {
    SENNIT_ASSIGN_OR_RETURN(const std::string plain,
                            Inflated(bytes, std::min(limits.inflated_bytes, kMostProtobufBytes)));
    parsed = message.ParseFromString(plain);
  } else {
    parsed = MessageTraits::Deserialize(&bytes, &message).ok();
  }
  if (parsed) return absl::OkStatus();
  // The code that every gRPC library gives.
  return absl::InternalError("the message is not a valid " + message.GetTypeName());
}

absl::StatusOr<grpc::ByteBuffer> SerializeMessage(const google::protobuf::MessageLite& message) {
  grpc::ByteBuffer bytes;
  bool owned = false;
  const size_t size = message.ByteSizeLong();
  if (size > kMostProtobufBytes || !MessageTraits::Serialize(message, &bytes, &owned).ok()) {
    return Error(absl::StatusCode::kResourceExhausted,
                 "the reply has %d bytes; Protocol Buffers allow %d", size, kMostProtobufBytes);
  }
  return bytes;
}

}  // namespace sennit::server
