#include "server/http/message.h"

#include "absl/strings/str_replace.h"
#include "server/protocol/wire.h"

namespace sennit::server {

std::string_view HttpRequest::header(std::string_view name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? std::string_view() : found->second;
}

HttpResponse ErrorResponse(int status, std::string_view message) {
  std::string text = WireMessage(absl::UnknownError(std::string(message)));
  absl::StrReplaceAll({{"\\", "\\\\"}, {"\"", "\\\""}}, &text);
  return {.status = status, .body = R"({"error":")" + text + R"("})"};
}

}  // namespace sennit::server
