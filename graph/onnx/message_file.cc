#include "graph/onnx/message_file.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl.h>
#include <google/protobuf/message_lite.h>

#include <climits>
#include <fstream>

#include "graph/core/buffer.h"
#include "graph/core/status.h"

namespace sennit::onnx {
namespace {

// Reads only the first bytes.
absl::Status CheckCouldBeMessage(std::string_view bytes, std::string_view kind) {
  if (bytes.empty()) return Invalid("expected an %s, but the file is empty", kind);
  if (bytes.starts_with("version https://git-lfs")) {
    return Invalid("expected an %s, but the file is a Git LFS pointer; run `git lfs pull`", kind);
  }
  if (bytes.size() > INT_MAX) {
    return Invalid("an %s holds at most 2 GB, but this has %d bytes; save weights as external data",
                   kind, bytes.size());
  }
  return absl::OkStatus();
}

bool ParseNested(google::protobuf::io::ZeroCopyInputStream& source,
                 google::protobuf::MessageLite& message) {
  // A subgraph is three messages deep. By default, the parser would call a model corrupt before the
  // limit on nesting could name the cause.
  constexpr int kMaxMessageDepth = 800;
  google::protobuf::io::CodedInputStream stream(&source);
  stream.SetRecursionLimit(kMaxMessageDepth);
  return message.ParseFromCodedStream(&stream) && stream.ConsumedEntireMessage();
}

absl::Status Unparsable(std::string_view bytes, std::string_view kind) {
  return Invalid("expected an %s, but its %d bytes are truncated, corrupt or in another format",
                 kind, bytes.size());
}

}  // namespace

absl::Status ParseMessage(std::string_view bytes, std::string_view kind,
                          google::protobuf::MessageLite& message) {
  SENNIT_RETURN_IF_ERROR(CheckCouldBeMessage(bytes, kind));
  google::protobuf::io::ArrayInputStream source(bytes.data(), static_cast<int>(bytes.size()));
  if (ParseNested(source, message)) return absl::OkStatus();
  return Unparsable(bytes, kind);
}

absl::Status ParseMessageFile(const std::filesystem::path& path, std::string_view kind,
                              google::protobuf::MessageLite& message) {
  SENNIT_ASSIGN_OR_RETURN(const std::shared_ptr<Buffer> file, Buffer::MapFile(path));
  const std::string_view bytes(reinterpret_cast<const char*>(file->bytes().data()),
                               file->bytes().size());
  SENNIT_RETURN_IF_ERROR(WithContext(CheckCouldBeMessage(bytes, kind), path.string()));
  std::ifstream stream(path, std::ios::binary);
  google::protobuf::io::IstreamInputStream source(&stream);
  if (ParseNested(source, message) && stream.eof()) return absl::OkStatus();
  return WithContext(Unparsable(bytes, kind), path.string());
}

}  // namespace sennit::onnx
