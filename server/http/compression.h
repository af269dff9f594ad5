// The content codings gzip and deflate.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace sennit::server {

// `body` as it was before `content_encoding`, that header's value, was applied. RESOURCE_EXHAUSTED
// as soon as it inflates past `max_bytes`.
absl::StatusOr<std::string> Decompress(std::string body, std::string_view content_encoding,
                                       size_t max_bytes);

// The coding that an Accept-Encoding header prefers: "gzip", "deflate", or empty for neither. It
// does not point into the header.
std::string_view ChooseCoding(std::string_view accept_encoding);

// `coding` is "gzip" or "deflate".
absl::StatusOr<std::string> Compress(std::string_view body, std::string_view coding);

}  // namespace sennit::server
