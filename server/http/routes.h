// The table of REST routes. Dispatch, access checks and the OpenAPI description all read it.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "server/http/json.h"
#include "server/http/message.h"

namespace google::protobuf {
class Descriptor;
}

namespace sennit::server {

class Control;

// The decoded values of a route's {model}, {version} and {region}. Empty if it has no such part.
struct PathValues {
  std::string model;
  std::string version;
  std::string region;
};

// A request of `Control`'s that names the path's model and version.
template <typename Message>
Message AboutModel(const PathValues& path) {
  Message request;
  request.set_name(path.model);
  request.set_version(path.version);
  return request;
}

struct Route {
  // Decides who may call it, and where it runs.
  enum class Kind : uint8_t {
    // Open to all, and answered at once.
    kHealth,
    kInfer,
    kRead,
    // Changes the server, so web pages are kept from it.
    kSharedMemory,
    // Likewise. It needs the admin right, and may take long.
    kAdmin,
  };

  // The schema of a body: one of openapi.cc's by name, or else a message's.
  struct Schema {
    std::string_view name;
    const google::protobuf::Descriptor* message = nullptr;
    bool is_array = false;
  };

  std::string_view method;
  std::string path;
  Kind kind = Kind::kRead;
  // Unique.
  std::string name;
  std::string_view summary;
  Schema request;
  Schema reply;
  // It may block. Null for `kInfer`.
  absl::StatusOr<HttpResponse> (*answer)(const Control& control, const PathValues& path,
                                         const JsonValue& body) = nullptr;
};

// An earlier route hides a later one that matches the same path.
const std::vector<Route>& Routes();

}  // namespace sennit::server
