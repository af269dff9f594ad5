#include "server/grpc/health_service.h"

namespace sennit::server {
namespace {

bool IsKnownService(const HealthService::Query& query) {
  return query.service().empty() || query.service() == "inference.GRPCInferenceService";
}

HealthService::Report HealthAfter(uint64_t changes, const HealthService::Query& query) {
  using Report = HealthService::Report;
  Report report;
  report.set_status(changes % 2 == 1 ? Report::SERVING : Report::NOT_SERVING);
  if (!IsKnownService(query)) report.set_status(Report::SERVICE_UNKNOWN);
  return report;
}

}  // namespace

void HealthService::AddTo(Methods& methods) {
  methods.AddUnary("grpc.health.v1.Health/Check", kAnyone, this, &HealthService::Check);
  methods.Add("grpc.health.v1.Health/Watch", kAnyone,
              [this](const std::shared_ptr<Call>& call) { Watch(call); });
}

void HealthService::SetServing(bool serving) {
  const std::lock_guard lock(mutex_);
  if (closed_ || serving == (changes_ % 2 == 1)) return;
  ++changes_;
  for (const std::shared_ptr<Watcher>& watcher : watchers_) Update(watcher);
}

void HealthService::Close() {
  const std::lock_guard lock(mutex_);
  changes_ += changes_ % 2;
  closed_ = true;
  for (const std::shared_ptr<Watcher>& watcher : watchers_) Update(watcher);
}

absl::StatusOr<HealthService::Report> HealthService::Check(const Query& query) {
  if (!IsKnownService(query)) return absl::NotFoundError("there is no such service");
  const std::lock_guard lock(mutex_);
  return HealthAfter(changes_, query);
}

void HealthService::Watch(const std::shared_ptr<Call>& call) {
  const auto watcher = std::make_shared<Watcher>(Watcher{.call = call});
  call->ReadRequest(watcher->query, [this, call, watcher] {
    const std::lock_guard lock(mutex_);
    std::erase_if(watchers_, [](const auto& other) { return other->call.expired(); });
    watchers_.push_back(watcher);
    watcher->told = changes_;
    Tell(watcher, *call);
  });
}

void HealthService::Tell(const std::shared_ptr<Watcher>& watcher, Call& call) {
  watcher->writing = true;
  call.Write(HealthAfter(watcher->told, watcher->query), [this, watcher](bool ok) {
    if (!ok) return;
    const std::lock_guard lock(mutex_);
    watcher->writing = false;
    Update(watcher);
  });
}

void HealthService::Update(const std::shared_ptr<Watcher>& watcher) {
  const std::shared_ptr<Call> call = watcher->call.lock();
  if (!call || watcher->writing) return;
  if (watcher->told < changes_ && IsKnownService(watcher->query)) {
    ++watcher->told;
    Tell(watcher, *call);
  } else if (closed_) {
    call->Finish(absl::UnavailableError("the server is shutting down"));
  }
}

}  // namespace sennit::server
