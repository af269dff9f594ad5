// The status page's share of the REST port. None of it is public API.
//
//   /, /status/FILE               the files in page/, which hold no data and need no token
//   /status/snapshot              see snapshot.h; it needs the inference right
//   /status/plan/MODEL/VERSION    the picture of `sennit explain`; likewise
#pragma once

#include <chrono>
#include <optional>

#include "server/http/message.h"
#include "server/task_pool.h"

namespace sennit {
class Scheduler;
}

namespace sennit::server {

class Access;
class Repository;

class StatusPage final : public HttpHandler {
 public:
  // Every other path goes to `rest`. All four must outlive it.
  StatusPage(const Repository& repository, const Scheduler& scheduler, const Access& access,
             HttpHandler& rest)
      : repository_(repository), scheduler_(scheduler), access_(access), rest_(rest) {}

  std::optional<HttpResponse> Screen(const HttpRequest& head) const override;
  void Handle(HttpRequest request, Responder respond) override;

 private:
  HttpResponse AnswerWithData(std::string_view path) const;

  const Repository& repository_;
  const Scheduler& scheduler_;
  const Access& access_;
  HttpHandler& rest_;
  const std::chrono::steady_clock::time_point started_ = std::chrono::steady_clock::now();
  // A snapshot reads the repository's folders. However many pages are open, they get one core.
  TaskPool reading_{1};
};

}  // namespace sennit::server
