#include "server/http/transport/tls_identity.h"

#include "graph/core/status.h"

// NOLINTBEGIN(bugprone-unused-return-value): Asio also returns the error that it has stored.
namespace sennit::server {
namespace {

namespace ssl = boost::asio::ssl;

absl::StatusOr<ssl::context> MakeTlsContext(const TlsFiles& files) {
  ssl::context context(ssl::context::tls_server);
  SSL_CTX_set_min_proto_version(context.native_handle(), TLS1_2_VERSION);
  SSL_CTX_set_options(context.native_handle(), SSL_OP_NO_RENEGOTIATION);
  // Otherwise an encrypted key makes OpenSSL ask on the terminal.
  context.set_password_callback([](size_t, ssl::context::password_purpose) { return ""; });
  boost::system::error_code error;
  const auto unusable = [&](std::string_view flag, const std::filesystem::path& file) {
    return Invalid("cannot use %s %s: %s", flag, file.string(), error.message());
  };
  context.use_certificate_chain_file(files.certificate, error);
  if (error) return unusable("--tls-cert", files.certificate);
  context.use_private_key_file(files.key, ssl::context::pem, error);
  if (error) return unusable("--tls-key", files.key);
  if (files.authority.empty()) return context;
  context.load_verify_file(files.authority, error);
  if (error) return unusable("--tls-ca", files.authority);
  context.set_verify_mode(ssl::verify_peer | ssl::verify_fail_if_no_peer_cert);
  // Without one, OpenSSL fails a verified client that resumes its session.
  constexpr std::array<unsigned char, 6> kSessionContext = {'s', 'e', 'n', 'n', 'i', 't'};
  SSL_CTX_set_session_id_context(context.native_handle(), kSessionContext.data(),
                                 kSessionContext.size());
  return context;
}

}  // namespace

absl::Status TlsIdentity::Refresh() {
  if (files_.empty()) return absl::OkStatus();
  std::error_code ignored;
  const std::array versions = {last_write_time(files_.certificate, ignored),
                               last_write_time(files_.key, ignored),
                               last_write_time(files_.authority, ignored)};
  if (context_ && versions == read_versions_) return absl::OkStatus();
  SENNIT_ASSIGN_OR_RETURN(ssl::context context, MakeTlsContext(files_));
  context_ = std::make_shared<ssl::context>(std::move(context));
  read_versions_ = versions;
  return absl::OkStatus();
}

}  // namespace sennit::server
// NOLINTEND(bugprone-unused-return-value)
