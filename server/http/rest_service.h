// The Open Inference Protocol over HTTP: who may make each call, and on which threads it runs.
#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

#include "absl/status/statusor.h"
#include "server/http/message.h"
#include "server/task_pool.h"

namespace sennit::server {

class Access;
class Control;
class RequestPath;
struct InferBody;
struct PathValues;
struct RouteMatch;

// With the HTTP status that stands for the error's code.
HttpResponse FailureResponse(const absl::Status& error);

// For routes that anyone may call, where nobody may make the server hold or inflate a body.
absl::Status CheckHasNoBody(const HttpRequest& head, std::string_view what);

class RestService final : public HttpHandler {
 public:
  RestService(const RequestPath& request_path, const Control& control, const Access& access,
              size_t max_inflated_bytes);

  std::optional<HttpResponse> Screen(const HttpRequest& head) const override;
  void Handle(HttpRequest request, Responder respond) override;

 private:
  void Run(const RouteMatch& match, HttpRequest& request, const Responder& respond);
  void Infer(const PathValues& path, const HttpRequest& head, std::string body,
             const Responder& respond);
  absl::Status CompleteBareRequest(const PathValues& path, std::string_view query,
                                   InferBody& body) const;

  const RequestPath& request_path_;
  const Control& control_;
  const Access& access_;
  const size_t max_inflated_bytes_;
  // For large bodies, and the calls that only read.
  TaskPool computing_;
  // Apart, so that loads hold up nothing else.
  TaskPool administering_;
};

}  // namespace sennit::server
