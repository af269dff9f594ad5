// Who may do what. Both protocols ask here, before they read a request's body.
//
//   token file   admin token file   inference needs   admin calls need
//   no           no                 nothing           nothing on loopback, else --open-admin
//   yes          no                 a token           --open-admin, and a token
//   no           yes                nothing           an admin token
//   yes          yes                either token      an admin token
//
// An inference token never gives admin rights unasked, even on loopback: whoever set one does not
// trust every caller, and a proxy on the same machine makes all callers look local.
#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "absl/status/statusor.h"

namespace sennit::server {

struct AccessOptions;
class TokenFile;

// Health checks need neither.
enum class Right : uint8_t {
  // Running models, reading about them and the server, and using shared memory where it is on.
  kInference,
  // Load, unload and deploy.
  kAdmin,
};

// Thread-safe.
class Access {
 public:
  // `exposed` says that gRPC or REST listens beyond loopback. Reads the token files, and from then
  // on follows their changes. Warns of settings that leave something open.
  static absl::StatusOr<std::unique_ptr<Access>> Create(const AccessOptions& options, bool exposed);
  ~Access();

  // `authorization` is the value of that header, or empty. UNAUTHENTICATED if a known token is
  // needed and is not there; PERMISSION_DENIED if the caller lacks the right. No message quotes the
  // header, and it is ignored where no token is needed, since a gateway may pass on its own.
  absl::Status Check(Right right, std::string_view authorization) const;

 private:
  Access(bool exposed, bool open_admin);

  absl::Status CheckAdminIsOpen() const;

  const bool exposed_;
  const bool open_admin_;
  // Null without the flag.
  std::unique_ptr<TokenFile> inference_tokens_;
  std::unique_ptr<TokenFile> admin_tokens_;
};

}  // namespace sennit::server
