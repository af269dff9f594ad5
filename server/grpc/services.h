// The gRPC services. Each function adds one's methods to the table.
#pragma once

#include <stop_token>

namespace sennit {
class Scheduler;
}  // namespace sennit

namespace sennit::server {

class Control;
class Methods;
class Repository;
class RequestPath;

// What the services answer from.
struct ServiceBacking {
  const RequestPath& path;
  const Control& control;
  Repository& repository;
  const Scheduler& scheduler;
};

// inference.GRPCInferenceService. Its streams end on `shutdown`.
void AddInferenceService(Methods& methods, const ServiceBacking& backing,
                         const std::stop_token& shutdown);
// sennit.v1.Management.
void AddManagementService(Methods& methods, const ServiceBacking& backing);
// grpc.reflection.v1.ServerReflection, which describes every service in `methods`.
void AddReflectionService(Methods& methods);

}  // namespace sennit::server
