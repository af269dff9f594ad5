// Small conversions that gRPC and REST share.
#pragma once

#include <string>

#include "absl/status/status.h"
#include "graph/core/signature.h"
#include "server/log.h"

namespace sennit::server {

// Valid UTF-8, and short enough for the 8 KiB of metadata that clients accept.
inline std::string WireMessage(const absl::Status& error) {
  constexpr size_t kMaxBytes = 2000;
  std::string text = Printable(std::string(error.message().substr(0, kMaxBytes + 1)));
  return text.size() <= kMaxBytes ? text : Printable(text.substr(0, kMaxBytes)) + "...";
}

// Fills a message's name, datatype and shape. An unknown rank is given as one axis of any size.
template <typename Message>
void DescribeTensor(const TensorSpec& spec, Message& message) {
  message.set_name(spec.name);
  message.set_datatype(std::string(ToString(spec.type)));
  for (const Dim dim : spec.dims.value_or(Dims{Dim()})) {
    message.add_shape(dim.is_number() ? dim.number() : -1);
  }
}

}  // namespace sennit::server
