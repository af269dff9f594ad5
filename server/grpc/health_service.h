// grpc.health.v1.Health, for the server as a whole and for its inference service.
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include "proto/health.pb.h"
#include "server/grpc/methods.h"

namespace sennit::server {

// NOT_SERVING at first. Thread-safe.
class HealthService {
 public:
  using Query = grpc::health::v1::HealthCheckRequest;
  using Report = grpc::health::v1::HealthCheckResponse;

  void AddTo(Methods& methods);

  void SetServing(bool serving);
  // NOT_SERVING for good. Watchers are told so, and then their calls end.
  void Close();

 private:
  struct Watcher {
    // The call keeps itself alive until it ends.
    std::weak_ptr<Call> call;
    Query query;
    // The count of changes that it has last been told of.
    uint64_t told = 0;
    bool writing = false;
  };

  absl::StatusOr<Report> Check(const Query& query);
  void Watch(const std::shared_ptr<Call>& call);

  // These need the lock.
  void Tell(const std::shared_ptr<Watcher>& watcher, Call& call);
  void Update(const std::shared_ptr<Watcher>& watcher);

  std::mutex mutex_;
  std::vector<std::shared_ptr<Watcher>> watchers_;
  // Odd while serving. A count lets a watcher tell of every change, however brief.
  uint64_t changes_ = 0;
  bool closed_ = false;
};

}  // namespace sennit::server
