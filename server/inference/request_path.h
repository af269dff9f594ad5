// An inference request from its decoding to its encoding, whatever protocol carried it.
#pragma once

#include <functional>
#include <string_view>

#include "server/inference/client_regions.h"
#include "server/inference/request.h"
#include "server/options.h"
#include "server/repository/repository.h"

namespace sennit::server {

// Called exactly once, inside `Infer` or where an `InferCallback` is. It must not block.
using ReplyCallback = std::function<void(absl::StatusOr<Reply> reply)>;

// Thread-safe.
class RequestPath {
 public:
  RequestPath(const Repository& repository, Scheduler& scheduler, const ClientRegions& regions,
              const Limits& limits)
      : repository_(repository), scheduler_(scheduler), regions_(regions), limits_(limits) {}

  // Checks the request, copies its inputs into the workers' shared memory and submits it, with no
  // waiting. The request is not read once `done` is called or `Infer` returns.
  void Infer(const Request& request, ReplyCallback done) const;
  // Counts a request that its protocol could not decode, and returns the error to answer it with.
  // Only its id, model and version are read.
  absl::Status Refuse(const Request& request, const absl::Status& error) const;

 private:
  const Repository& repository_;
  Scheduler& scheduler_;
  const ClientRegions& regions_;
  const Limits limits_;
};

}  // namespace sennit::server
