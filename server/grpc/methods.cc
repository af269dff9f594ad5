#include "server/grpc/methods.h"

#include "graph/core/status.h"

namespace sennit::server {
namespace {

constexpr int kAdminThreads = 8;
constexpr int kQueryThreads = 2;
constexpr int kMostWaitingCalls = 1024;

absl::Status Authorize(const Access& access, Right right, const Call& call) {
  SENNIT_RETURN_IF_ERROR(access.Check(right, call.header("authorization")));
  // Over TLS a browser speaks HTTP/2, and any page may POST. It cannot add a token unasked.
  if (right == Right::kAdmin && !call.header("origin").empty() && access.Check(right, "").ok()) {
    return absl::PermissionDeniedError(
        "a web page may not make this call while it needs no token; set --admin-token-file");
  }
  return absl::OkStatus();
}

}  // namespace

Methods::Methods(const Access& access)
    : access_(access), admin_lane_(kAdminThreads), query_lane_(kQueryThreads) {}

void Methods::Add(const std::string& name, std::optional<Right> right, CallHandler handler) {
  methods_.emplace("/" + name, Method{.right = right, .handler = std::move(handler)});
}

void Methods::AddBlocking(const std::string& name, Right right, CallHandler handler) {
  Add(name, right, [this, right, handler = std::move(handler)](const std::shared_ptr<Call>& call) {
    Run(right, call, [&handler, call] { handler(call); });
  });
}

std::set<std::string> Methods::services() const {
  std::set<std::string> names;
  for (const auto& [path, method] : methods_) names.insert(path.substr(1, path.rfind('/') - 1));
  return names;
}

void Methods::Dispatch(const std::shared_ptr<Call>& call) const {
  const auto found = methods_.find(call->method());
  const std::optional<Right> right =
      found == methods_.end() ? Right::kInference : found->second.right;
  const absl::Status allowed = right ? Authorize(access_, *right, *call) : absl::OkStatus();
  if (!allowed.ok()) {
    call->Finish(allowed);
  } else if (found == methods_.end()) {
    call->Finish(Unsupported("this server has no method %s", call->method()));
  } else {
    if (right == kAnyone) call->Distrust();
    found->second.handler(call);
  }
}

void Methods::Run(std::optional<Right> right, const std::shared_ptr<Call>& call,
                  std::function<void()> work) {
  if (right == kAnyone) {
    work();
    return;
  }
  BlockingLane& lane = right == Right::kAdmin ? admin_lane_ : query_lane_;
  if (lane.waiting >= kMostWaitingCalls) {
    call->Finish(Error(absl::StatusCode::kResourceExhausted,
                       "%d calls of this kind are already waiting; try again later",
                       kMostWaitingCalls));
    return;
  }
  ++lane.waiting;
  lane.threads.Submit([&lane, call, work = std::move(work)] {
    --lane.waiting;
    if (!call->ended().stop_requested()) work();
  });
}

}  // namespace sennit::server
