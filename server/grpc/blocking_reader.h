// A client's stream of messages, for a method that may block.
#pragma once

#include <future>
#include <memory>

#include "server/grpc/call.h"

namespace sennit::server {

class BlockingReader {
 public:
  explicit BlockingReader(Call& call) : call_(call) {}

  // False at the end of the stream, or after an error. --client-timeout applies.
  bool Read(Call::Message* message) {
    if (!last_.ok()) return false;
    const auto result = std::make_shared<std::promise<absl::Status>>();
    std::future<absl::Status> read = result->get_future();
    call_.Read(*message, Call::Patience::kLimited,
               [result](const absl::Status& status) { result->set_value(status); });
    last_ = read.get();
    return last_.ok();
  }

  // Why `Read` failed. OK if the stream merely ended.
  absl::Status status() const { return absl::IsOutOfRange(last_) ? absl::OkStatus() : last_; }

 private:
  Call& call_;
  absl::Status last_;
};

}  // namespace sennit::server
