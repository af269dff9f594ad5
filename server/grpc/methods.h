// The table of the gRPC port's methods. Every call goes through `Dispatch`, and no method can be
// added without saying who may call it.
#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "server/access/access.h"
#include "server/grpc/call_queue.h"
#include "server/task_pool.h"

namespace sennit::server {

// In place of a right, for health checks.
inline constexpr std::optional<Right> kAnyone;

// Filled before the server starts. A name is "package.Service/Method".
class Methods {
 public:
  explicit Methods(const Access& access);

  void Add(const std::string& name, std::optional<Right> right, CallHandler handler);
  // The handler may block.
  void AddBlocking(const std::string& name, Right right, CallHandler handler);
  // Answers with `(*service.*answer)(request)`, which may block unless it is for anyone.
  template <typename Pointer, typename Answer>
  void AddUnary(const std::string& name, std::optional<Right> right, Pointer service,
                Answer answer);

  std::set<std::string> services() const;

  // Refuses the call, or hands it to its method.
  void Dispatch(const std::shared_ptr<Call>& call) const;

 private:
  struct Method {
    std::optional<Right> right;
    CallHandler handler;
  };

  // A fixed number of threads, and the calls that wait for one.
  struct BlockingLane {
    explicit BlockingLane(unsigned count) : threads(count) {}

    std::atomic<int> waiting = 0;
    TaskPool threads;
  };

  // Only for deduction.
  template <typename Service, typename Request, typename Result>
  static Request RequestOf(Result (Service::*)(const Request&));
  template <typename Service, typename Request, typename Result>
  static Request RequestOf(Result (Service::*)(const Request&) const);

  // Runs `work` where its right says, unless the call has ended by then or too many are waiting.
  void Run(std::optional<Right> right, const std::shared_ptr<Call>& call,
           std::function<void()> work);

  const Access& access_;
  // By path, which is the name after a slash.
  std::map<std::string, Method> methods_;
  // Apart, so that slow loads hold up no question.
  BlockingLane admin_lane_;
  BlockingLane query_lane_;
};

template <typename Response>
void ReplyOrFail(Call& call, const absl::StatusOr<Response>& response) {
  if (response.ok()) {
    call.Reply(*response);
  } else {
    call.Finish(response.status());
  }
}

template <typename Pointer, typename Answer>
void Methods::AddUnary(const std::string& name, std::optional<Right> right, Pointer service,
                       Answer answer) {
  Add(name, right, [this, right, service, answer](const std::shared_ptr<Call>& call) {
    const auto request = std::make_shared<decltype(RequestOf(answer))>();
    call->ReadRequest(*request, [=, this] {
      Run(right, call, [=] { ReplyOrFail(*call, std::invoke(answer, service, *request)); });
    });
  });
}

}  // namespace sennit::server
