#include "server/server.h"

#include <algorithm>
#include <functional>
#include <thread>
#include <utility>

#include "graph/core/status.h"
#include "scheduler/transport/listen_address.h"
#include "server/access/access.h"
#include "server/grpc/grpc_endpoint.h"
#include "server/http/rest_service.h"
#include "server/http/transport/http_server.h"
#include "server/inference/request_path.h"
#include "server/log.h"
#include "server/metrics/metrics_handler.h"
#include "server/metrics/monitor.h"
#include "server/protocol/control.h"
#include "server/status/status_page.h"

namespace sennit::server {
namespace {

std::string HostPort(const std::string& host, int port) {
  const bool bare_ipv6 = host.find(':') != std::string::npos && !host.starts_with('[');
  return bare_ipv6 ? absl::StrFormat("[%s]:%d", host, port) : absl::StrFormat("%s:%d", host, port);
}

// Whether other machines may reach gRPC or REST. A bad host is reported when its port is opened.
bool IsExposed(const ServerOptions& options) {
  const auto is_exposed = [](const Endpoint& endpoint) {
    if (!endpoint.enabled) return false;
    const auto address = ParseListenAddress(HostPort(endpoint.host, endpoint.port));
    return !address.ok() || !address->loopback;
  };
  return is_exposed(options.grpc) || is_exposed(options.http);
}

absl::StatusOr<std::unique_ptr<HttpServer>> ServeRest(const ServerOptions& options,
                                                      HttpHandler& handler) {
  const TlsFiles tls = options.access.http_tls ? options.access.tls : TlsFiles();
  SENNIT_ASSIGN_OR_RETURN(
      auto server,
      HttpServer::Start({.host = options.http.host,
                         .port = options.http.port,
                         .port_flag = "--http-port",
                         .tls = tls,
                         .max_body_bytes = options.limits.message_bytes,
                         .max_held_bytes = options.limits.held_bytes(),
                         .max_connections = static_cast<size_t>(options.limits.connections),
                         .client_timeout = options.limits.client_timeout,
                         .shutdown_grace = options.shutdown_grace,
                         .threads = std::clamp(std::thread::hardware_concurrency() / 2, 2U, 8U)},
                        handler));
  const std::string url =
      (tls.empty() ? "http://" : "https://") + HostPort(options.http.host, server->port());
  LogInfo("listening for REST on " + url);
  LogInfo("the status page is at " + url + "/");
  return server;
}

absl::StatusOr<std::unique_ptr<HttpServer>> ServeMetrics(const Endpoint& endpoint,
                                                         const Limits& limits,
                                                         MetricsHandler& handler) {
  SENNIT_ASSIGN_OR_RETURN(
      auto server, HttpServer::Start({.host = endpoint.host,
                                      .port = endpoint.port,
                                      .port_flag = "--metrics-port",
                                      .max_connections = static_cast<size_t>(limits.connections),
                                      .client_timeout = limits.client_timeout},
                                     handler));
  LogInfo("metrics are at http://" + HostPort(endpoint.host, server->port()) + "/metrics");
  return server;
}

// Loads the stored models once there is a worker. From then on it keeps them in step with their
// folders, and gRPC's health with them.
absl::Status TendModels(const std::stop_token& stop, const Scheduler& scheduler,
                        Repository& repository, Monitor& monitor, GrpcEndpoint* grpc) {
  while (!scheduler.ready() && monitor.WaitForReadinessChange(stop)) {
  }
  SENNIT_RETURN_IF_ERROR(repository.LoadAtStart(stop));
  if (stop.stop_requested()) return absl::OkStatus();
  const bool ready = repository.ready();
  if (grpc != nullptr) grpc->ReportHealth(ready);
  LogInfo(absl::StrFormat("%s, serving %d model version(s)", ready ? "ready" : "not ready",
                          repository.served().size()));
  const std::jthread polls([&] { repository.Poll(stop); });
  const std::jthread retries([&] {
    while (monitor.WaitForRemoteWorker(stop)) repository.LoadThoseShortOfWorkers(stop);
  });
  while (monitor.WaitForReadinessChange(stop)) {
    if (grpc != nullptr) grpc->ReportHealth(repository.ready());
  }
  return absl::OkStatus();
}

}  // namespace

// Each part may use those above it.
struct Server::Parts {
  std::chrono::milliseconds shutdown_grace{};
  std::unique_ptr<Access> access;
  Monitor monitor;
  std::unique_ptr<Scheduler> scheduler;
  std::unique_ptr<Repository> repository;
  std::unique_ptr<ClientRegions> regions;
  std::unique_ptr<Control> control;
  std::unique_ptr<RequestPath> request_path;
  std::unique_ptr<MetricsHandler> metrics_handler;
  std::unique_ptr<HttpServer> metrics;
  std::unique_ptr<RestService> rest_service;
  std::unique_ptr<StatusPage> status_page;
  std::unique_ptr<HttpServer> rest;
  std::unique_ptr<GrpcEndpoint> grpc;
  std::jthread readiness;
};

absl::StatusOr<std::unique_ptr<Server>> Server::Start(ServerOptions options, GiveUp give_up) {
  SENNIT_ASSIGN_OR_RETURN(RepositoryFolders folders,
                          RepositoryFolders::Open(options.repository.folders));
  auto parts = std::make_unique<Parts>();
  parts->shutdown_grace = options.shutdown_grace;
  SENNIT_ASSIGN_OR_RETURN(parts->access, Access::Create(options.access, IsExposed(options)));
  options.scheduler.observer = &parts->monitor;
  SENNIT_ASSIGN_OR_RETURN(parts->scheduler, Scheduler::Start(std::move(options.scheduler)));
  Scheduler& scheduler = *parts->scheduler;
  parts->repository =
      std::make_unique<Repository>(std::move(folders), options, scheduler,
                                   [&monitor = parts->monitor] { monitor.OnReadinessChange(); });
  Repository& repository = *parts->repository;
  parts->regions = std::make_unique<ClientRegions>(options.allow_shared_memory);
  parts->control = std::make_unique<Control>(repository, *parts->regions);
  parts->request_path =
      std::make_unique<RequestPath>(repository, scheduler, *parts->regions, options.limits);

  if (options.grpc.enabled) {
    SENNIT_ASSIGN_OR_RETURN(parts->grpc, GrpcEndpoint::Start(options, *parts->access,
                                                             {.path = *parts->request_path,
                                                              .control = *parts->control,
                                                              .repository = repository,
                                                              .scheduler = scheduler}));
    LogInfo("listening for gRPC on " + HostPort(options.grpc.host, parts->grpc->port()));
  }
  if (options.http.enabled) {
    parts->rest_service = std::make_unique<RestService>(
        *parts->request_path, *parts->control, *parts->access, options.limits.inflated_bytes);
    parts->status_page =
        std::make_unique<StatusPage>(repository, scheduler, *parts->access, *parts->rest_service);
    SENNIT_ASSIGN_OR_RETURN(parts->rest, ServeRest(options, *parts->status_page));
  }
  if (options.metrics.enabled) {
    parts->metrics_handler =
        std::make_unique<MetricsHandler>(repository, scheduler, parts->monitor);
    SENNIT_ASSIGN_OR_RETURN(parts->metrics,
                            ServeMetrics(options.metrics, options.limits, *parts->metrics_handler));
  }

  parts->readiness =
      std::jthread([&all = *parts, give_up = std::move(give_up)](const std::stop_token& stop) {
        const absl::Status status =
            TendModels(stop, *all.scheduler, *all.repository, all.monitor, all.grpc.get());
        if (!status.ok() && give_up) give_up(status);
      });
  return std::unique_ptr<Server>(new Server(std::move(parts)));
}

Server::Server(std::unique_ptr<Parts> parts) : parts_(std::move(parts)) {}

int Server::grpc_port() const { return parts_->grpc ? parts_->grpc->port() : 0; }

Server::~Server() {
  parts_->readiness.request_stop();
  if (parts_->grpc) parts_->grpc->BeginShutdown(parts_->shutdown_grace);
  parts_->scheduler->Shutdown(parts_->shutdown_grace);
}

}  // namespace sennit::server
