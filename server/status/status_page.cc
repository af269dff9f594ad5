#include "server/status/status_page.h"

#include <algorithm>
#include <utility>

#include "server/access/access.h"
#include "server/http/rest_service.h"
#include "server/http/router.h"
#include "server/plan/wording.h"
#include "server/status/page_files.h"
#include "server/status/snapshot.h"

namespace sennit::server {
namespace {

constexpr std::string_view kPagePrefix = "/status/";
constexpr std::string_view kSnapshotPath = "/status/snapshot";
constexpr std::string_view kPlanPath = "/status/plan/{model}/{version}";

// Should a user's text ever be taken for markup, it can neither run nor reach another host.
constexpr const char* kContentPolicy =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

const PageFile* FindPageFile(std::string_view path) {
  if (path != "/" && !path.starts_with(kPagePrefix)) return nullptr;
  const std::string_view name = path == "/" ? "index.html" : path.substr(kPagePrefix.size());
  // Its links are relative, so it works at one address only.
  if (path != "/" && name == "index.html") return nullptr;
  const std::span<const PageFile> files = PageFiles();
  const auto found = std::ranges::find(files, name, &PageFile::name);
  return found == files.end() ? nullptr : &*found;
}

bool IsDataPath(std::string_view path) {
  return path == kSnapshotPath || MatchPath(kPlanPath, path);
}

const char* ContentTypeOf(std::string_view name) {
  if (name.ends_with(".html")) return "text/html; charset=utf-8";
  if (name.ends_with(".css")) return "text/css; charset=utf-8";
  if (name.ends_with(".js")) return "text/javascript; charset=utf-8";
  return "image/svg+xml";
}

HttpResponse WithPageHeaders(HttpResponse response) {
  response.headers.emplace_back("Content-Security-Policy", kContentPolicy);
  // Data must not outlive its token on a disk, nor a script the server that it belongs to.
  response.headers.emplace_back("Cache-Control", "no-store");
  return response;
}

}  // namespace

std::optional<HttpResponse> StatusPage::Screen(const HttpRequest& head) const {
  const bool is_data = IsDataPath(head.path);
  if (!is_data && FindPageFile(head.path) == nullptr) return rest_.Screen(head);
  if (head.method != "GET") {
    HttpResponse refusal = ErrorResponse(
        405, "the status page takes only GET; /v2/openapi.json lists the API's routes");
    refusal.headers.emplace_back("Allow", "GET, HEAD");
    return refusal;
  }
  absl::Status allowed;
  if (is_data) allowed = access_.Check(Right::kInference, head.header("authorization"));
  allowed.Update(CheckHasNoBody(head, "the status page"));
  return allowed.ok() ? std::nullopt : std::optional(FailureResponse(allowed));
}

void StatusPage::Handle(HttpRequest request, Responder respond) {
  if (const PageFile* file = FindPageFile(request.path)) {
    respond(WithPageHeaders(
        {.content_type = ContentTypeOf(file->name), .body = std::string(file->text)}));
  } else if (IsDataPath(request.path)) {
    reading_.Submit([this, path = std::move(request.path), respond = std::move(respond)] {
      respond(WithPageHeaders(AnswerWithData(path)));
    });
  } else {
    rest_.Handle(std::move(request), std::move(respond));
  }
}

HttpResponse StatusPage::AnswerWithData(std::string_view path) const {
  const std::optional<PathValues> named = MatchPath(kPlanPath, path);
  if (!named) {
    const auto uptime = std::chrono::steady_clock::now() - started_;
    return {.body = TakeSnapshot(repository_, scheduler_, uptime)};
  }
  const auto found = repository_.Find(named->model, named->version);
  if (!found.ok()) return FailureResponse(found.status());
  const ServedModel& served = **found;
  return {.content_type = "image/svg+xml",
          .body = DrawPlan(WordPlan(served.name, served.version, served.model->partitions(),
                                    served.model->batching_obstacle()))};
}

}  // namespace sennit::server
