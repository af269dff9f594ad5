#include "server/cli/health.h"

#include <netinet/in.h>
#include <sys/socket.h>

#include <string>

#include "client/client.h"
#include "graph/core/status.h"
#include "scheduler/ipc/file_descriptor.h"
#include "server/cli/table.h"

namespace sennit::cli {
namespace {

const char* HealthInQuestion(const HealthOptions& options) {
  return options.live ? "live" : "ready";
}

absl::Status ReportHealth(bool healthy, const HealthOptions& options) {
  if (options.json) {
    PrintJson(JsonObject().Add(HealthInQuestion(options), healthy));
  } else if (healthy) {
    absl::PrintF("%s\n", HealthInQuestion(options));
  }
  if (healthy) return absl::OkStatus();
  return Error(absl::StatusCode::kUnavailable,
               "the server is not %s; `sennit models` and `sennit workers` show why",
               HealthInQuestion(options));
}

// The start of the reply, as far as its status code.
absl::StatusOr<std::string> GetOnLoopback(int port, std::string_view path) {
  const FileDescriptor peer(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const sockaddr_in address{.sin_family = AF_INET,
                            .sin_port = htons(static_cast<uint16_t>(port)),
                            .sin_addr = {htonl(INADDR_LOOPBACK)}};
  const timeval patience{.tv_sec = 10};
  const std::string request =
      absl::StrFormat("GET %s HTTP/1.1\r\nHost: 127.0.0.1\r\nConnection: close\r\n\r\n", path);
  std::string reply = "HTTP/1.1 000";
  if (setsockopt(peer.get(), SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience)) == 0 &&
      setsockopt(peer.get(), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)) == 0 &&
      connect(peer.get(), reinterpret_cast<const sockaddr*>(&address), sizeof(address)) == 0 &&
      send(peer.get(), request.data(), request.size(), MSG_NOSIGNAL) >= 0 &&
      recv(peer.get(), reply.data(), reply.size(), MSG_WAITALL) >= 0) {
    return reply;
  }
  return SystemError(absl::StrFormat("no server answers at 127.0.0.1:%d", port));
}

}  // namespace

absl::Status CheckHealth(const Client& client, const HealthOptions& options) {
  SENNIT_ASSIGN_OR_RETURN(const bool healthy, options.live ? client.IsLive() : client.IsReady());
  return ReportHealth(healthy, options);
}

absl::Status CheckLocalHealth(const HealthOptions& options) {
  const absl::StatusOr<std::string> reply =
      GetOnLoopback(options.metrics_port, std::string("/v2/health/") + HealthInQuestion(options));
  if (!reply.ok()) {
    return Error(absl::StatusCode::kUnavailable, "%s; start one with `sennit serve`",
                 reply.status().message());
  }
  if (*reply != "HTTP/1.1 200" && *reply != "HTTP/1.1 400") {
    return Invalid("port %d is not a Sennit server's metrics port", options.metrics_port);
  }
  return ReportHealth(reply->ends_with("200"), options);
}

}  // namespace sennit::cli
