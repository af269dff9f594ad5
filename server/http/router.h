// Finds the route that a request names.
#pragma once

#include <variant>

#include "server/http/message.h"
#include "server/http/routes.h"

namespace sennit::server {

struct RouteMatch {
  const Route* route = nullptr;
  PathValues path;
};

// Or the refusal: 404, 405, or 501 for a route of Triton's that Sennit lacks.
std::variant<RouteMatch, HttpResponse> FindRoute(const HttpRequest& request);

}  // namespace sennit::server
