#include "server/http/openapi.h"

#include <map>

#include "absl/strings/str_format.h"
#include "server/http/proto_json.h"

namespace sennit::server {
namespace {

using Schemas = std::map<std::string, std::string>;

// The bodies that are not messages of inference.proto.
constexpr std::string_view kBodySchemas = R"json(
"Empty": {"type": "object", "properties": {}},
"OpenApi": {"type": "object"},
"Error": {"type": "object", "required": ["error"], "properties": {"error": {"type": "string"}}},
"Health": {"type": "object", "required": ["live", "ready"],
  "properties": {"live": {"type": "boolean"}, "ready": {"type": "boolean"}}},
"ModelHealth": {"type": "object", "required": ["name", "ready"],
  "properties": {"name": {"type": "string"}, "ready": {"type": "boolean"}}},
"Datatype": {"type": "string", "enum": ["BOOL", "UINT8", "UINT16", "UINT32", "UINT64", "INT8",
  "INT16", "INT32", "INT64", "FP16", "BF16", "FP32", "FP64", "BYTES"]},
"Tensor": {"type": "object", "required": ["name", "datatype", "shape"], "properties": {
  "name": {"type": "string"},
  "datatype": {"$ref": "#/components/schemas/Datatype"},
  "shape": {"type": "array", "items": {"type": "integer", "format": "int64", "minimum": 0}},
  "data": {"type": "array", "items": {},
    "description": "Row-major. An input's may be nested. Absent for binary data and shared memory"},
  "parameters": {"type": "object", "properties": {
    "binary_data_size": {"type": "integer", "description": "Its bytes after the JSON"},
    "shared_memory_region": {"type": "string"},
    "shared_memory_offset": {"type": "integer"},
    "shared_memory_byte_size": {"type": "integer"}}}}},
"RequestedOutput": {"type": "object", "required": ["name"], "properties": {
  "name": {"type": "string"},
  "parameters": {"type": "object", "properties": {
    "binary_data": {"type": "boolean"},
    "classification": {"type": "integer", "description": "Gives this many top classes instead"},
    "shared_memory_region": {"type": "string"},
    "shared_memory_offset": {"type": "integer"},
    "shared_memory_byte_size": {"type": "integer"}}}}},
"InferRequest": {"type": "object", "required": ["inputs"], "properties": {
  "id": {"type": "string"},
  "parameters": {"type": "object", "properties": {
    "priority": {"type": "integer", "minimum": 0, "description": "1 is the most urgent"},
    "timeout": {"type": "integer", "minimum": 0, "description": "Microseconds in the queue"},
    "binary_data_output": {"type": "boolean"}}},
  "inputs": {"type": "array", "items": {"$ref": "#/components/schemas/Tensor"}},
  "outputs": {"type": "array", "items": {"$ref": "#/components/schemas/RequestedOutput"},
    "description": "All of them if absent"}}},
"InferReply": {"type": "object", "required": ["model_name", "model_version", "outputs"],
  "properties": {
    "model_name": {"type": "string"},
    "model_version": {"type": "string"},
    "id": {"type": "string"},
    "outputs": {"type": "array", "items": {"$ref": "#/components/schemas/Tensor"}}}},
"IndexRequest": {"type": "object",
  "properties": {"ready": {"type": "boolean", "description": "Lists only the models that serve"}}},
"LoadRequest": {"type": "object", "properties": {"parameters": {"type": "object",
  "description": "A key such as file:1/model.onnx uploads that file, in base64",
  "properties": {"config": {"type": "string", "description": "A ModelConfig as JSON text"}},
  "additionalProperties": {"type": "string", "format": "byte"}}}},
"UnloadRequest": {"type": "object", "properties": {"parameters": {"type": "object",
  "properties": {"unload_dependents": {"type": "boolean"}}}}},
"RegisterRequest": {"type": "object", "required": ["key", "byte_size"], "properties": {
  "key": {"type": "string", "description": "The name of a POSIX shared-memory object"},
  "offset": {"type": "integer", "minimum": 0},
  "byte_size": {"type": "integer", "minimum": 0}}},
)json";

constexpr std::string_view kInferParameters = R"json(
{"name": "Inference-Header-Content-Length", "in": "header", "schema": {"type": "integer"},
 "description": "The bytes of JSON before the binary tensors. With 0 the body is the only input"},
{"name": "classification", "in": "query", "schema": {"type": "integer", "minimum": 1},
 "description": "If the body is the only input, gives this many top classes of each output"},)json";

std::string SchemaJson(const Route::Schema& schema, Schemas& schemas) {
  std::string json = schema.message == nullptr
                         ? absl::StrFormat(R"({"$ref":"#/components/schemas/%s"})", schema.name)
                         : ReferToSchema(*schema.message, schemas);
  if (schema.is_array) json = absl::StrFormat(R"({"type":"array","items":%s})", json);
  return json;
}

std::string Content(const Route::Schema& schema, bool may_be_binary, Schemas& schemas) {
  constexpr std::string_view kBinary =
      R"(,"application/octet-stream":{"schema":{"type":"string","format":"binary"}})";
  return absl::StrFormat(R"("content":{"application/json":{"schema":%s}%s})",
                         SchemaJson(schema, schemas), may_be_binary ? kBinary : "");
}

std::string Parameters(const Route& route) {
  std::string json = "[";
  if (route.kind == Route::Kind::kInfer) json += kInferParameters;
  for (const char* name : {"model", "version", "region"}) {
    if (route.path.find(absl::StrFormat("{%s}", name)) == std::string::npos) continue;
    absl::StrAppendFormat(
        &json, R"({"name":"%s","in":"path","required":true,"schema":{"type":"string"}},)", name);
  }
  CloseJson(']', json);
  return json;
}

std::string Operation(const Route& route, Schemas& schemas) {
  const bool infers = route.kind == Route::Kind::kInfer;
  std::string json = absl::StrFormat(R"({"operationId":"%s","summary":"%s","parameters":%s,)",
                                     route.name, route.summary, Parameters(route));
  if (!route.request.name.empty()) {
    absl::StrAppendFormat(&json, R"("requestBody":{%s},)", Content(route.request, infers, schemas));
  }
  const std::string reply = Content(route.reply, infers, schemas);
  std::string not_ready;
  if (route.kind == Route::Kind::kHealth) {
    json += R"("security":[],)";
    not_ready = absl::StrFormat(R"("400":{"description":"Not ready",%s},)", reply);
  }
  absl::StrAppendFormat(&json,
                        R"("responses":{"200":{"description":"Success",%s},%s)"
                        R"("default":{"description":"Failure",%s}}})",
                        reply, not_ready, Content({"Error"}, false, schemas));
  return json;
}

}  // namespace

std::string DescribeRoutes(const std::vector<Route>& routes) {
  std::string json = R"({"openapi":"3.0.3","info":{"title":"Sennit","version":")" SENNIT_VERSION
                     R"("},"security":[{},{"token":[]}],"paths":{)";
  Schemas schemas;
  for (const Route& route : routes) {
    absl::StrAppendFormat(&json, "\n\"%s\":{\"%s\":%s},", route.path,
                          route.method == "GET" ? "get" : "post", Operation(route, schemas));
  }
  CloseJson('}', json);
  json += R"(,"components":{"securitySchemes":{"token":{"type":"http","scheme":"bearer"}},)";
  absl::StrAppendFormat(&json, R"("schemas":{%s)", kBodySchemas);
  for (const auto& [name, schema] : schemas)
    absl::StrAppendFormat(&json, R"("%s":%s,)", name, schema);
  CloseJson('}', json);
  return json + "}}";
}

}  // namespace sennit::server
