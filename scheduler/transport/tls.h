// The files that one end of a TLS connection needs.
#pragma once

#include <filesystem>

namespace sennit {

// All in PEM format. All empty means plaintext.
struct TlsFiles {
  bool empty() const { return certificate.empty() && key.empty() && authority.empty(); }

  // This end's own, followed by any intermediate ones.
  std::filesystem::path certificate;
  std::filesystem::path key;
  // Must have signed the other end's certificate.
  std::filesystem::path authority;
};

}  // namespace sennit
