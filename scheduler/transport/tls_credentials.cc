#include "scheduler/transport/tls_credentials.h"

#include <openssl/err.h>
#include <openssl/pem.h>

#include "absl/cleanup/cleanup.h"
#include "graph/core/buffer.h"
#include "graph/core/status.h"

namespace sennit {
namespace {

constexpr unsigned kRenewalCheckSeconds = 1;

// Empty for no path.
absl::StatusOr<std::string> ReadPem(const std::filesystem::path& path, std::string_view role) {
  if (path.empty()) return std::string();
  const absl::StatusOr<std::shared_ptr<Buffer>> file = Buffer::MapFile(path);
  if (!file.ok()) return Invalid("the TLS %s: %s", role, file.status().message());
  const std::span<const std::byte> bytes = (*file)->bytes();
  return std::string(reinterpret_cast<const char*>(bytes.data()), bytes.size());
}

// The first object of its kind in `text`, or null.
template <typename T>
std::unique_ptr<T, void (*)(T*)> ParsePem(const std::string& text,
                                          T* (*read)(BIO*, T**, pem_password_cb*, void*),
                                          void (*release)(T*)) {
  const std::unique_ptr<BIO, decltype(&BIO_free)> source(BIO_new_mem_buf(text.c_str(), -1),
                                                         BIO_free);
  // By default OpenSSL would ask on the terminal.
  const auto no_password = [](char* /*text*/, int /*size*/, int /*writing*/, void* /*data*/) {
    return -1;
  };
  return {read(source.get(), nullptr, no_password, nullptr), release};
}

absl::Status CheckOwnCertificate(const TlsFiles& files, const PemTexts& texts) {
  const std::string name = files.certificate.string();
  const auto certificate = ParsePem(texts.certificate, PEM_read_bio_X509, X509_free);
  if (!certificate) return Invalid("'%s' holds no certificate in PEM format", name);
  const auto key = ParsePem(texts.key, PEM_read_bio_PrivateKey, EVP_PKEY_free);
  if (!key) {
    return Invalid("'%s' holds no private key in PEM format without a password",
                   files.key.string());
  }
  if (X509_check_private_key(certificate.get(), key.get()) != 1) {
    return Invalid("the key '%s' does not belong to the certificate '%s'", files.key.string(),
                   name);
  }
  if (X509_cmp_current_time(X509_get0_notAfter(certificate.get())) < 0) {
    return Invalid("the certificate '%s' has expired", name);
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<PemTexts> ReadTlsFiles(const TlsFiles& files) {
  // An error left in this thread's queue would be taken for that of its next TLS read.
  const absl::Cleanup forget_errors = [] { ERR_clear_error(); };
  if (files.certificate.empty() != files.key.empty()) {
    return Invalid("a TLS certificate and its key must be given together");
  }
  PemTexts texts;
  SENNIT_ASSIGN_OR_RETURN(texts.certificate, ReadPem(files.certificate, "certificate"));
  SENNIT_ASSIGN_OR_RETURN(texts.key, ReadPem(files.key, "key"));
  SENNIT_ASSIGN_OR_RETURN(texts.authority, ReadPem(files.authority, "authority"));
  if (!files.certificate.empty()) SENNIT_RETURN_IF_ERROR(CheckOwnCertificate(files, texts));
  if (!files.authority.empty() && !ParsePem(texts.authority, PEM_read_bio_X509, X509_free)) {
    return Invalid("'%s' holds no certificate in PEM format", files.authority.string());
  }
  return texts;
}

absl::StatusOr<std::shared_ptr<grpc::ServerCredentials>> ServerCredentialsFrom(
    const TlsFiles& files) {
  if (files.empty()) return grpc::InsecureServerCredentials();
  if (files.certificate.empty()) return Invalid("listening with TLS needs a certificate and a key");
  // gRPC would accept anything here, and fail every handshake later.
  SENNIT_RETURN_IF_ERROR(ReadTlsFiles(files).status());
  grpc::experimental::TlsServerCredentialsOptions options(
      std::make_shared<grpc::experimental::FileWatcherCertificateProvider>(
          files.key, files.certificate, files.authority, kRenewalCheckSeconds));
  options.watch_identity_key_cert_pairs();
  if (!files.authority.empty()) {
    options.watch_root_certs();
    options.set_cert_request_type(GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  }
  return grpc::experimental::TlsServerCredentials(options);
}

absl::StatusOr<std::shared_ptr<grpc::ChannelCredentials>> ChannelCredentialsFrom(
    const TlsFiles& files) {
  if (files.empty()) return grpc::InsecureChannelCredentials();
  SENNIT_ASSIGN_OR_RETURN(const PemTexts texts, ReadTlsFiles(files));
  return grpc::SslCredentials({.pem_root_certs = texts.authority,
                               .pem_private_key = texts.key,
                               .pem_cert_chain = texts.certificate});
}

}  // namespace sennit
