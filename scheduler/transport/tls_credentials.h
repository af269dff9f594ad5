// TLS files as gRPC's credentials. A file that cannot be read, holds the wrong thing or does not
// match its partner is INVALID_ARGUMENT, with its name.
#pragma once

#include <grpcpp/security/credentials.h>
#include <grpcpp/security/server_credentials.h>

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "scheduler/transport/tls.h"

namespace sennit {

// The contents of `TlsFiles`.
struct PemTexts {
  std::string certificate;
  std::string key;
  std::string authority;
};

absl::StatusOr<PemTexts> ReadTlsFiles(const TlsFiles& files);

// With an authority, clients must show a certificate that it has signed. New connections use
// renewed files within a second.
absl::StatusOr<std::shared_ptr<grpc::ServerCredentials>> ServerCredentialsFrom(
    const TlsFiles& files);

// Without an authority, the system's are trusted. The certificate and its key are optional.
absl::StatusOr<std::shared_ptr<grpc::ChannelCredentials>> ChannelCredentialsFrom(
    const TlsFiles& files);

}  // namespace sennit
