#include "server/grpc/health_service.h"

#include <chrono>

namespace sennit::server {
namespace {

// How long a watcher's thread may outlast its client.
constexpr std::chrono::seconds kWatcherPatrol{1};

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

void HealthService::SetServing(bool serving) {
  const std::lock_guard lock(mutex_);
  if (closed_ || serving == (changes_ % 2 == 1)) return;
  ++changes_;
  changed_.notify_all();
}

void HealthService::Close() {
  const std::lock_guard lock(mutex_);
  changes_ += changes_ % 2;
  closed_ = true;
  changed_.notify_all();
}

grpc::Status HealthService::Check(grpc::ServerContext* /*context*/, const Query* query,
                                  Report* report) {
  if (!IsKnownService(*query)) return {grpc::StatusCode::NOT_FOUND, "there is no such service"};
  const std::lock_guard lock(mutex_);
  *report = HealthAfter(changes_, *query);
  return grpc::Status::OK;
}

grpc::Status HealthService::Watch(grpc::ServerContext* context, const Query* query,
                                  grpc::ServerWriter<Report>* writer) {
  std::unique_lock lock(mutex_);
  for (uint64_t told = changes_;; ++told) {
    lock.unlock();
    if (!writer->Write(HealthAfter(told, *query))) return grpc::Status::CANCELLED;
    lock.lock();
    const auto has_news = [&] { return told < changes_ && IsKnownService(*query); };
    while (!changed_.wait_for(lock, kWatcherPatrol, [&] { return has_news() || closed_; })) {
      lock.unlock();
      if (context->IsCancelled()) return grpc::Status::CANCELLED;
      lock.lock();
    }
    if (!has_news()) return {grpc::StatusCode::UNAVAILABLE, "the server is shutting down"};
  }
}

}  // namespace sennit::server
