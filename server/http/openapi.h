// The OpenAPI 3.0 description of the REST routes.
#pragma once

#include <string>
#include <vector>

#include "server/http/routes.h"

namespace sennit::server {

std::string DescribeRoutes(const std::vector<Route>& routes);

}  // namespace sennit::server
