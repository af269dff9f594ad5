// HTTP requests and responses as plain data, and what turns one into the other.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace sennit::server {

struct HttpRequest {
  // Empty if it is absent. `name` is in lower case.
  std::string_view header(std::string_view name) const;

  // HEAD arrives as GET, and the transport leaves out the response's body.
  std::string method;
  // Still percent-encoded, without the query.
  std::string path;
  // Likewise encoded, without the '?'.
  std::string query;
  // Names are in lower case. The values of a repeated header are joined by ", ".
  std::map<std::string, std::string, std::less<>> headers;
  std::string body;
  // Stops when the client hangs up.
  std::stop_token cancel;
};

struct HttpResponse {
  int status = 200;
  std::string content_type = "application/json";
  // Written as they are, so they never hold a client's text.
  std::vector<std::pair<std::string, std::string>> headers;
  std::string body;
};

// {"error": message}, with the message made printable and cut to a sensible length.
HttpResponse ErrorResponse(int status, std::string_view message);

// To be called exactly once, on any thread. It does not block.
using Responder = std::function<void(HttpResponse response)>;

// Called on the transport's few threads, so it must not block.
class HttpHandler {
 public:
  virtual ~HttpHandler() = default;

  // Sees each request before its body is read. A response refuses it.
  virtual std::optional<HttpResponse> Screen(const HttpRequest& head) const = 0;
  virtual void Handle(HttpRequest request, Responder respond) = 0;
};

}  // namespace sennit::server
