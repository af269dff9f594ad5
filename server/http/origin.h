// Keeps web pages from changing the server through their visitor's browser.
#pragma once

#include "absl/status/status.h"
#include "server/http/message.h"

namespace sennit::server {

// For a POST, to which a browser always adds an Origin. Other clients send none, and always pass.
//
// A page passes only if it came from this server. A page's owner can point the page's host name at
// this server after it has loaded (DNS rebinding), so a name other than localhost proves that only
// where the call `needs_token`, which such a page lacks.
absl::Status CheckOrigin(const HttpRequest& request, bool needs_token);

}  // namespace sennit::server
