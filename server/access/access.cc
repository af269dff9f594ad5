#include "server/access/access.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "graph/core/status.h"
#include "server/access/token_file.h"
#include "server/log.h"
#include "server/options.h"

namespace sennit::server {
namespace {

// Empty if the header holds none.
std::string_view BearerToken(std::string_view authorization) {
  constexpr absl::string_view kScheme = "bearer ";
  const absl::string_view header =
      absl::StripAsciiWhitespace({authorization.data(), authorization.size()});
  if (!absl::StartsWithIgnoreCase(header, kScheme)) return {};
  const absl::string_view token = absl::StripLeadingAsciiWhitespace(header.substr(kScheme.size()));
  return {token.data(), token.size()};
}

absl::Status UnknownCaller(std::string_view token, std::string_view needed) {
  return Error(absl::StatusCode::kUnauthenticated, "this call needs %s; %s", needed,
               token.empty() ? "send it in the header 'authorization: Bearer TOKEN'"
                             : "the server does not know the one that was sent");
}

void WarnOfExposure(const AccessOptions& options) {
  const bool has_tokens = !options.token_file.empty() || !options.admin_token_file.empty();
  if (has_tokens && options.tls.empty()) {
    LogWarning(
        "tokens cross the network unencrypted; give --tls-cert and --tls-key, unless a "
        "proxy or the network encrypts them");
  } else if (has_tokens && !options.http_tls) {
    LogWarning("with --no-http-tls, tokens sent to the HTTP port cross the network unencrypted");
  }
  const bool knows_callers =
      !options.token_file.empty() || (!options.tls.authority.empty() && options.http_tls);
  if (options.open_admin && !knows_callers) {
    LogWarning("with --open-admin, anyone who can reach this server can replace its models");
  }
}

}  // namespace

absl::StatusOr<std::unique_ptr<Access>> Access::Create(const AccessOptions& options, bool exposed) {
  if (options.open_admin && !options.admin_token_file.empty()) {
    return Invalid("--open-admin would make --admin-token-file pointless; give only one of them");
  }
  std::unique_ptr<Access> access(new Access(exposed, options.open_admin));
  if (!options.token_file.empty()) {
    SENNIT_ASSIGN_OR_RETURN(access->inference_tokens_,
                            TokenFile::Open(options.token_file, "--token-file"));
  }
  if (!options.admin_token_file.empty()) {
    SENNIT_ASSIGN_OR_RETURN(access->admin_tokens_,
                            TokenFile::Open(options.admin_token_file, "--admin-token-file"));
  } else if (const absl::Status open = access->CheckAdminIsOpen(); !open.ok()) {
    LogInfo(std::string(open.message()));
  }
  if (exposed) WarnOfExposure(options);
  return access;
}

Access::Access(bool exposed, bool open_admin) : exposed_(exposed), open_admin_(open_admin) {}

Access::~Access() = default;

absl::Status Access::Check(Right right, std::string_view authorization) const {
  const bool needs_admin_token = right == Right::kAdmin && admin_tokens_;
  if (inference_tokens_ || needs_admin_token) {
    const std::string_view token = BearerToken(authorization);
    const bool is_admin = admin_tokens_ && admin_tokens_->Holds(token);
    const bool may_infer = inference_tokens_ && inference_tokens_->Holds(token);
    if (is_admin) return absl::OkStatus();
    if (!may_infer) return UnknownCaller(token, needs_admin_token ? "an admin token" : "a token");
    if (needs_admin_token) {
      return absl::PermissionDeniedError(
          "this call needs a token from the server's --admin-token-file; the one that was sent "
          "allows only inference");
    }
  }
  return right == Right::kAdmin ? CheckAdminIsOpen() : absl::OkStatus();
}

absl::Status Access::CheckAdminIsOpen() const {
  if (open_admin_ || (!exposed_ && !inference_tokens_)) return absl::OkStatus();
  return Error(absl::StatusCode::kPermissionDenied,
               "admin calls (load, unload, deploy) are refused because the server "
               "%s and has no admin token; start it with --admin-token-file FILE, or with "
               "--open-admin to allow them to everyone who may run inference",
               inference_tokens_ ? "has a --token-file" : "listens beyond loopback");
}

}  // namespace sennit::server
