// Why a request failed, in the classes that Triton counts.
#pragma once

#include <cstdint>

#include "absl/status/status.h"

namespace sennit::server {

enum class FailureReason : uint8_t {
  // For want of room or time, or during shutdown.
  kRejected,
  kCancelled,
  // The server's fault.
  kBackend,
  // The request was wrong.
  kOther,
};

inline FailureReason ReasonFor(absl::StatusCode code) {
  switch (code) {
    case absl::StatusCode::kResourceExhausted:
    case absl::StatusCode::kUnavailable:
      return FailureReason::kRejected;
    case absl::StatusCode::kCancelled:
      return FailureReason::kCancelled;
    case absl::StatusCode::kInvalidArgument:
    case absl::StatusCode::kNotFound:
    case absl::StatusCode::kOutOfRange:
    case absl::StatusCode::kFailedPrecondition:
    case absl::StatusCode::kUnimplemented:
    case absl::StatusCode::kUnauthenticated:
    case absl::StatusCode::kPermissionDenied:
      return FailureReason::kOther;
    default:
      return FailureReason::kBackend;
  }
}

}  // namespace sennit::server
