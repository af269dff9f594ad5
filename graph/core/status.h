// Building and passing on `absl::Status` errors.
#pragma once

#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_format.h"

namespace sennit {

template <typename... Args>
absl::Status Error(absl::StatusCode code, const absl::FormatSpec<Args...>& format,
                   const Args&... args) {
  return {code, absl::StrFormat(format, args...)};
}

// The model, request or file is wrong.
template <typename... Args>
absl::Status Invalid(const absl::FormatSpec<Args...>& format, const Args&... args) {
  return Error(absl::StatusCode::kInvalidArgument, format, args...);
}

// The input is valid, but Sennit cannot handle it.
template <typename... Args>
absl::Status Unsupported(const absl::FormatSpec<Args...>& format, const Args&... args) {
  return Error(absl::StatusCode::kUnimplemented, format, args...);
}

// `status` with "<context>: " before its message. OK stays OK.
absl::Status WithContext(const absl::Status& status, std::string_view context);

// The error of a failed system call: "<action>: <strerror(errno)>", with a code to match.
absl::Status SystemError(std::string_view action);

}  // namespace sennit

#define SENNIT_RETURN_IF_ERROR(...)                                                            \
  do {                                                                                         \
    if (absl::Status sennit_status = (__VA_ARGS__); !sennit_status.ok()) return sennit_status; \
  } while (false)

// SENNIT_ASSIGN_OR_RETURN(const Tensor image, ReadNpy(path));
#define SENNIT_ASSIGN_OR_RETURN(target, ...) \
  SENNIT_ASSIGN_OR_RETURN_AS(SENNIT_JOIN(sennit_result_, __LINE__), target, __VA_ARGS__)
#define SENNIT_ASSIGN_OR_RETURN_AS(result, target, ...) \
  auto result = (__VA_ARGS__);                          \
  if (!result.ok()) return std::move(result).status();  \
  target = *std::move(result)
#define SENNIT_JOIN(a, b) SENNIT_JOIN_EXPANDED(a, b)
#define SENNIT_JOIN_EXPANDED(a, b) a##b
