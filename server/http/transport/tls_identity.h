// The certificate that an HTTPS port presents, and whom it trusts.
#pragma once

#include <array>
#include <boost/asio/ssl/context.hpp>
#include <filesystem>
#include <memory>
#include <utility>

#include "absl/status/status.h"
#include "scheduler/transport/tls.h"

namespace sennit::server {

class TlsIdentity {
 public:
  explicit TlsIdentity(TlsFiles files) : files_(std::move(files)) {}

  // Reads the files if they have changed. On an error, such as a renewal that has replaced only one
  // of them so far, the last good context stays.
  absl::Status Refresh();
  // Null if there are no files.
  const std::shared_ptr<boost::asio::ssl::context>& context() const { return context_; }

 private:
  TlsFiles files_;
  std::array<std::filesystem::file_time_type, 3> read_versions_{};
  std::shared_ptr<boost::asio::ssl::context> context_;
};

}  // namespace sennit::server
