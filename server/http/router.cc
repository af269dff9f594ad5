#include "server/http/router.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>
#include <utility>

#include "absl/strings/str_format.h"

namespace sennit::server {
namespace {

struct MissingFeature {
  // "*" stands for the rest of a path.
  std::string_view path;
  std::string_view name;
};

constexpr std::array<MissingFeature, 8> kMissingFeatures = {{
    {"/v2/cudasharedmemory/*", "CUDA shared memory"},
    {"/v2/logging", "logging"},
    {"/v2/trace/setting", "trace"},
    {"/v2/models/{model}/trace/setting", "trace"},
    {"/v2/models/{model}/generate", "generate"},
    {"/v2/models/{model}/generate_stream", "generate"},
    {"/v2/models/{model}/versions/{version}/generate", "generate"},
    {"/v2/models/{model}/versions/{version}/generate_stream", "generate"},
}};

// A '%' that starts no escape stands for itself.
std::string PercentDecode(std::string_view text) {
  std::string decoded;
  for (size_t i = 0; i < text.size(); ++i) {
    const std::string_view digits = text.substr(i + 1, 2);
    uint8_t byte = 0;
    const bool escape = text[i] == '%' && digits.size() == 2 &&
                        std::from_chars(digits.begin(), digits.end(), byte, 16).ptr == digits.end();
    decoded += escape ? static_cast<char>(byte) : text[i];
    if (escape) i += 2;
  }
  return decoded;
}

// Removes "/segment" from the front of `path`, and gives the segment.
std::string_view TakeSegment(std::string_view& path) {
  const std::string_view segment = path.substr(1, path.find('/', 1) - 1);
  path.remove_prefix(1 + segment.size());
  return segment;
}

}  // namespace

std::optional<PathValues> MatchPath(std::string_view pattern, std::string_view path) {
  PathValues values;
  while (!pattern.empty() && path.starts_with('/')) {
    const std::string_view expected = TakeSegment(pattern);
    const std::string_view given = TakeSegment(path);
    if (expected == "*") return values;
    if (given.empty()) return std::nullopt;
    if (expected == "{model}") {
      values.model = PercentDecode(given);
    } else if (expected == "{version}") {
      values.version = PercentDecode(given);
    } else if (expected == "{region}") {
      values.region = PercentDecode(given);
    } else if (expected != given) {
      return std::nullopt;
    }
  }
  if (!pattern.empty() || (!path.empty() && path != "/")) return std::nullopt;
  return values;
}

std::variant<RouteMatch, HttpResponse> FindRoute(const HttpRequest& request) {
  for (const Route& route : Routes()) {
    std::optional<PathValues> values = MatchPath(route.path, request.path);
    if (!values) continue;
    if (route.method == request.method) return RouteMatch{&route, *std::move(values)};
    HttpResponse refusal = ErrorResponse(
        405, absl::StrFormat("%s takes %s, not %s", route.path, route.method, request.method));
    refusal.headers.emplace_back("Allow", route.method == "GET" ? "GET, HEAD" : route.method);
    return refusal;
  }
  for (const auto& [path, name] : kMissingFeatures) {
    if (MatchPath(path, request.path)) {
      return ErrorResponse(501, absl::StrFormat("Triton's %s extension is not supported", name));
    }
  }
  return ErrorResponse(
      404, absl::StrFormat("there is no route '%s'; /v2/openapi.json lists them", request.path));
}

}  // namespace sennit::server
