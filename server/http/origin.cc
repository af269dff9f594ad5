#include "server/http/origin.h"

#include <string>

#include "graph/core/status.h"

namespace sennit::server {
namespace {

// `host` may end with a port. Browsers take whatever is all digits and dots for an IPv4 address.
bool BypassesDns(std::string_view host) {
  const std::string_view name = host.substr(0, host.find(':'));
  return host.starts_with('[') || name == "localhost" ||
         name.find_first_not_of("0123456789.") == std::string_view::npos;
}

}  // namespace

absl::Status CheckOrigin(const HttpRequest& request, bool needs_token) {
  const std::string_view origin = request.header("origin");
  const std::string_view site = request.header("sec-fetch-site");
  if (origin.empty() && site.empty()) return absl::OkStatus();
  const std::string host(request.header("host"));
  // The browser's own word holds even behind a proxy that rewrites Host.
  const bool same_origin = site.empty() ? origin == "http://" + host || origin == "https://" + host
                                        : site == "same-origin";
  if (!same_origin) {
    return Error(absl::StatusCode::kPermissionDenied,
                 "a web page from another origin (%s) may not make this call",
                 origin.empty() ? site : origin);
  }
  const size_t scheme = origin.find("://");
  if (needs_token || (scheme != std::string_view::npos && BypassesDns(origin.substr(scheme + 3)))) {
    return absl::OkStatus();
  }
  return Error(absl::StatusCode::kPermissionDenied,
               "a web page at '%s' may not make this call while it needs no token; open the server "
               "by its IP address or as localhost, or set a token",
               origin);
}

}  // namespace sennit::server
