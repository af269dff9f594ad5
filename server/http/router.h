// Finds the route that a request names.
#pragma once

#include <optional>
#include <string_view>
#include <variant>

#include "server/http/message.h"
#include "server/http/routes.h"

namespace sennit::server {

struct RouteMatch {
  const Route* route = nullptr;
  PathValues path;
};

// `pattern` is written as a route's path is.
std::optional<PathValues> MatchPath(std::string_view pattern, std::string_view path);

// Or the refusal: 404, 405, or 501 for a route of Triton's that Sennit lacks.
std::variant<RouteMatch, HttpResponse> FindRoute(const HttpRequest& request);

}  // namespace sennit::server
