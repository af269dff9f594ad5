// From a client command's flags to a connection, and errors that name those flags.
#pragma once

#include <filesystem>
#include <functional>
#include <string>

#include "client/client.h"
#include "scheduler/transport/tls.h"

namespace sennit::cli {

struct ServerContact {
  std::string address = "127.0.0.1:8001";
  // Any of `tls_files` turns TLS on as well.
  bool tls = false;
  TlsFiles tls_files;
  // Without one, the variable SENNIT_TOKEN is used.
  std::filesystem::path token_file;
};

absl::Status WithClient(const ServerContact& contact,
                        const std::function<absl::Status(const Client&)>& action);

}  // namespace sennit::cli
