#include "server/http/routes.h"

#include <map>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_replace.h"
#include "graph/core/status.h"
#include "server/http/openapi.h"
#include "server/http/proto_json.h"
#include "server/protocol/control.h"

namespace sennit::server {
namespace {

using Answer = absl::StatusOr<HttpResponse>;

// Triton's answer to "is it ready?" when it is not.
constexpr int kNotReady = 400;

template <typename Response>
Answer AsJson(const absl::StatusOr<Response>& message) {
  if (!message.ok()) return message.status();
  HttpResponse response;
  AppendJsonMessage(*message, response.body);
  return response;
}

HttpResponse AsJsonArray(const auto& messages) {
  HttpResponse response{.body = "["};
  for (const google::protobuf::Message& message : messages) {
    AppendJsonMessage(message, response.body);
    response.body += ',';
  }
  CloseJson(']', response.body);
  return response;
}

template <typename Message>
Message AboutRegion(const PathValues& path) {
  Message request;
  request.set_name(path.region);
  return request;
}

// Both health routes have both keys, because clients differ on which they read.
template <bool kNeedsReady>
Answer Health(const Control& control, const PathValues&, const JsonValue&) {
  SENNIT_ASSIGN_OR_RETURN(const auto server, control.ServerReady({}));
  return HttpResponse{
      .status = kNeedsReady && !server.ready() ? kNotReady : 200,
      .body = absl::StrFormat(R"({"live":true,"ready":%s})", server.ready() ? "true" : "false")};
}

Answer ModelReady(const Control& control, const PathValues& path, const JsonValue&) {
  SENNIT_ASSIGN_OR_RETURN(const auto model,
                          control.ModelReady(AboutModel<inference::ModelReadyRequest>(path)));
  HttpResponse response{.status = model.ready() ? 200 : kNotReady, .body = R"({"name":)"};
  AppendJsonString(path.model, response.body);
  response.body += model.ready() ? R"(,"ready":true})" : R"(,"ready":false})";
  return response;
}

Answer ServerMetadata(const Control& control, const PathValues&, const JsonValue&) {
  return AsJson(control.ServerMetadata({}));
}

Answer OpenApi(const Control&, const PathValues&, const JsonValue&) {
  return HttpResponse{.body = DescribeRoutes(Routes())};
}

Answer ModelMetadata(const Control& control, const PathValues& path, const JsonValue&) {
  return AsJson(control.ModelMetadata(AboutModel<inference::ModelMetadataRequest>(path)));
}

Answer BareModelConfig(const Control& control, const PathValues& path, const JsonValue&) {
  SENNIT_ASSIGN_OR_RETURN(const auto reply,
                          control.ModelConfig(AboutModel<inference::ModelConfigRequest>(path)));
  return AsJson<inference::ModelConfig>(reply.config());
}

Answer ModelStatistics(const Control& control, const PathValues& path, const JsonValue&) {
  return AsJson(control.ModelStatistics(AboutModel<inference::ModelStatisticsRequest>(path)));
}

Answer RepositoryIndex(const Control& control, const PathValues&, const JsonValue& body) {
  inference::RepositoryIndexRequest request;
  SENNIT_ASSIGN_OR_RETURN(const std::optional<bool> ready, body.Bool("ready"));
  request.set_ready(ready.value_or(false));
  SENNIT_ASSIGN_OR_RETURN(const auto index, control.RepositoryIndex(request));
  return AsJsonArray(index.models());
}

absl::Status ReadParameter(const JsonValue& value, inference::ModelRepositoryParameter& parameter) {
  const absl::string_view text(value.text.data(), value.text.size());
  const bool is_string = value.kind == JsonValue::Kind::kString;
  const std::optional<int64_t> number = ParseJsonInteger<int64_t>(value.text);
  if (value.key.starts_with("file:")) {
    if (is_string && absl::Base64Unescape(text, parameter.mutable_bytes_param())) {
      return absl::OkStatus();
    }
    return Invalid("the parameter '%s' must be a string in base64", value.key);
  }
  if (is_string) {
    parameter.set_string_param(std::string(text));
  } else if (value.kind == JsonValue::Kind::kBool) {
    parameter.set_bool_param(text == "true");
  } else if (value.kind == JsonValue::Kind::kNumber && number) {
    parameter.set_int64_param(*number);
  } else {
    return Invalid("the parameter '%s' must be %s, not %s", value.key,
                   value.key == "config" ? "a string that holds JSON"
                                         : "a string, a whole number, true or false",
                   DescribeJson(value.kind, value.text));
  }
  return absl::OkStatus();
}

template <typename Message>
absl::StatusOr<Message> ReadModelChange(const PathValues& path, const JsonValue& body) {
  Message request;
  request.set_model_name(path.model);
  SENNIT_ASSIGN_OR_RETURN(const JsonValue* parameters, body.Object("parameters"));
  for (const JsonValue& value : parameters->items) {
    if (value.kind == JsonValue::Kind::kNull) continue;
    SENNIT_RETURN_IF_ERROR(
        ReadParameter(value, (*request.mutable_parameters())[std::string(value.key)]));
  }
  return request;
}

Answer LoadModel(const Control& control, const PathValues& path, const JsonValue& body) {
  SENNIT_ASSIGN_OR_RETURN(const auto request,
                          ReadModelChange<inference::RepositoryModelLoadRequest>(path, body));
  return AsJson(control.RepositoryModelLoad(request));
}

Answer UnloadModel(const Control& control, const PathValues& path, const JsonValue& body) {
  SENNIT_ASSIGN_OR_RETURN(const auto request,
                          ReadModelChange<inference::RepositoryModelUnloadRequest>(path, body));
  return AsJson(control.RepositoryModelUnload(request));
}

Answer RegisterRegion(const Control& control, const PathValues& path, const JsonValue& body) {
  SENNIT_ASSIGN_OR_RETURN(const auto key, body.String("key"));
  SENNIT_ASSIGN_OR_RETURN(const auto offset, body.Count("offset"));
  SENNIT_ASSIGN_OR_RETURN(const auto byte_size, body.Count("byte_size"));
  if (!key || !byte_size) return Invalid("a region needs a 'key' and a 'byte_size'");
  auto request = AboutRegion<inference::SystemSharedMemoryRegisterRequest>(path);
  request.set_key(std::string(*key));
  request.set_offset(offset.value_or(0));
  request.set_byte_size(*byte_size);
  return AsJson(control.SystemSharedMemoryRegister(request));
}

Answer UnregisterRegions(const Control& control, const PathValues& path, const JsonValue&) {
  return AsJson(control.SystemSharedMemoryUnregister(
      AboutRegion<inference::SystemSharedMemoryUnregisterRequest>(path)));
}

Answer RegionStatus(const Control& control, const PathValues& path, const JsonValue&) {
  SENNIT_ASSIGN_OR_RETURN(const auto status,
                          control.SystemSharedMemoryStatus(
                              AboutRegion<inference::SystemSharedMemoryStatusRequest>(path)));
  std::vector<inference::SystemSharedMemoryStatusResponse::RegionStatus> regions;
  for (const auto& [name, region] : std::map(status.regions().begin(), status.regions().end())) {
    regions.push_back(region);
  }
  return AsJsonArray(regions);
}

Answer NoCudaRegions(const Control&, const PathValues&, const JsonValue&) {
  return HttpResponse{.body = "[]"};
}

Answer NothingToDo(const Control&, const PathValues&, const JsonValue&) {
  return HttpResponse{.body = "{}"};
}

template <typename Message>
Route::Schema SchemaOf(bool is_array = false) {
  return {.message = Message::descriptor(), .is_array = is_array};
}

// A part in square brackets may be left out.
std::vector<Route> RoutePatterns() {
  using enum Route::Kind;
  const std::string model = "/v2/models/{model}[/versions/{version}]";
  const std::string repository = "/v2/repository/models/{model}";
  const std::string regions = "/v2/systemsharedmemory[/region/{region}]";
  const Route::Schema none;
  const Route::Schema empty{"Empty"};
  const auto statistics = SchemaOf<inference::ModelStatisticsResponse>();
  const auto region_list =
      SchemaOf<inference::SystemSharedMemoryStatusResponse::RegionStatus>(true);
  return {
      {"POST", model + "/infer", kInfer, "infer", "Runs a model", {"InferRequest"}, {"InferReply"}},
      {"GET",
       "/v2/health/live",
       kHealth,
       "live",
       "Answers while the server runs",
       none,
       {"Health"},
       Health<false>},
      {"GET",
       "/v2/health/ready",
       kHealth,
       "ready",
       "200 if the server is ready, else 400",
       none,
       {"Health"},
       Health<true>},
      {"GET",
       model + "/ready",
       kHealth,
       "modelReady",
       "200 if a model is ready, else 400",
       none,
       {"ModelHealth"},
       ModelReady},
      {"GET", "/v2", kRead, "serverMetadata", "The server's name, version and extensions", none,
       SchemaOf<inference::ServerMetadataResponse>(), ServerMetadata},
      {"GET", "/v2/openapi.json", kRead, "openApi", "This description", none, {"OpenApi"}, OpenApi},
      {"GET", "/v2/models/stats", kRead, "statistics", "Counts and times of every model", none,
       statistics, ModelStatistics},
      {"GET", model, kRead, "modelMetadata", "A model's versions, inputs and outputs", none,
       SchemaOf<inference::ModelMetadataResponse>(), ModelMetadata},
      {"GET", model + "/config", kRead, "modelConfig", "A model's completed config", none,
       SchemaOf<inference::ModelConfig>(), BareModelConfig},
      {"GET", model + "/stats", kRead, "modelStatistics", "Counts and times of a model", none,
       statistics, ModelStatistics},
      {"POST",
       "/v2/repository/index",
       kRead,
       "repositoryIndex",
       "The stored models and their states",
       {"IndexRequest"},
       SchemaOf<inference::RepositoryIndexResponse::ModelIndex>(true),
       RepositoryIndex},
      {"POST",
       repository + "/load",
       kAdmin,
       "load",
       "Loads, reloads or uploads a model",
       {"LoadRequest"},
       empty,
       LoadModel},
      {"POST",
       repository + "/unload",
       kAdmin,
       "unload",
       "Stops serving a model",
       {"UnloadRequest"},
       empty,
       UnloadModel},
      {"POST",
       "/v2/systemsharedmemory/region/{region}/register",
       kSharedMemory,
       "register",
       "Names a part of shared memory",
       {"RegisterRequest"},
       empty,
       RegisterRegion},
      {"GET", regions + "/status", kRead, "sharedMemoryStatus", "The registered regions", none,
       region_list, RegionStatus},
      {"POST", regions + "/unregister", kSharedMemory, "unregister",
       "Forgets a region, or all of them", none, empty, UnregisterRegions},
      // Clients call these two to clean up, whether or not they use CUDA.
      {"GET", "/v2/cudasharedmemory/status", kRead, "cudaStatus", "Always an empty list", none,
       region_list, NoCudaRegions},
      {"POST", "/v2/cudasharedmemory/unregister", kRead, "cudaUnregister", "Does nothing", none,
       empty, NothingToDo},
  };
}

std::vector<Route> ExpandPatterns(std::vector<Route> patterns) {
  std::vector<Route> routes;
  for (Route& route : patterns) {
    const size_t open = route.path.find('[');
    if (open != std::string::npos) {
      routes.emplace_back(route).path.erase(open, route.path.find(']') + 1 - open);
      route.path = absl::StrReplaceAll(route.path, {{"[", ""}, {"]", ""}});
      route.name += route.path.find("{version}") == std::string::npos ? "ByRegion" : "ByVersion";
    }
    routes.push_back(std::move(route));
  }
  return routes;
}

}  // namespace

const std::vector<Route>& Routes() {
  static const std::vector<Route> routes = ExpandPatterns(RoutePatterns());
  return routes;
}

}  // namespace sennit::server
