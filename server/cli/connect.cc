#include "server/cli/connect.h"

#include <cstdlib>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "graph/core/status.h"
#include "scheduler/transport/tls_credentials.h"
#include "server/access/token_file.h"

namespace sennit::cli {
namespace {

absl::StatusOr<std::string> TokenFor(const ServerContact& contact) {
  if (contact.token_file.empty()) {
    const char* variable = std::getenv("SENNIT_TOKEN");
    return std::string(absl::StripAsciiWhitespace(variable == nullptr ? "" : variable));
  }
  SENNIT_ASSIGN_OR_RETURN(const std::vector<std::string> tokens,
                          server::ReadTokens(contact.token_file));
  return tokens.front();
}

// gRPC's text is all that tells a closed port from a failed handshake.
std::string_view AdviceOnNoAnswer(const ServerContact& contact, const absl::Status& error) {
  if (absl::StrContains(error.message(), "Connection refused") ||
      absl::StrContains(error.message(), "DNS resolution")) {
    return "start one with `sennit serve`, or name another with --server HOST:PORT";
  }
  if (!contact.tls && contact.tls_files.empty()) {
    return "check that --server is its gRPC port, and if it uses TLS, give --tls or --tls-ca FILE";
  }
  return "check that it uses TLS, that its certificate is for this host name and signed by "
         "--tls-ca, and whether it asks for --tls-cert and --tls-key";
}

absl::Status WithAdvice(const absl::Status& error, std::string_view advice) {
  return Error(error.code(), "%s; %s", error.message(), advice);
}

}  // namespace

absl::Status WithClient(const ServerContact& contact,
                        const std::function<absl::Status(const Client&)>& action) {
  SENNIT_ASSIGN_OR_RETURN(const PemTexts texts, ReadTlsFiles(contact.tls_files));
  SENNIT_ASSIGN_OR_RETURN(const std::string token, TokenFor(contact));
  const absl::StatusOr<Client> client =
      Client::Connect(contact.address, {.tls = contact.tls,
                                        .authority_pem = texts.authority,
                                        .certificate_pem = texts.certificate,
                                        .key_pem = texts.key,
                                        .token = token,
                                        .retry = {.attempts = 1}});
  if (absl::IsUnavailable(client.status())) {
    return WithAdvice(client.status(), AdviceOnNoAnswer(contact, client.status()));
  }
  SENNIT_RETURN_IF_ERROR(client.status());
  absl::Status result = action(*client);
  // A missing file has the same code, but not these words.
  if (absl::IsNotFound(result) && absl::StrContains(result.message(), "unknown model")) {
    return WithAdvice(result, "`sennit models` lists what the server has");
  }
  if (!absl::IsUnauthenticated(result)) return result;
  return WithAdvice(result, "to send a token, give --token-file FILE or set SENNIT_TOKEN");
}

}  // namespace sennit::cli
