// Parses Protocol Buffers files, and says what is wrong with those that do not parse.
#pragma once

#include <filesystem>
#include <string_view>

#include "absl/status/status.h"

namespace google::protobuf {
class MessageLite;
}

namespace sennit::onnx {

// `kind` is for messages: "ONNX model".
absl::Status ParseMessage(std::string_view bytes, std::string_view kind,
                          google::protobuf::MessageLite& message);
// Streams the file, so that its bytes are in memory only once.
absl::Status ParseMessageFile(const std::filesystem::path& path, std::string_view kind,
                              google::protobuf::MessageLite& message);

}  // namespace sennit::onnx
