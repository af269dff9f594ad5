// A tensor's elements as a JSON array.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "graph/core/tensor.h"
#include "server/http/json.h"

namespace sennit::server {

// The raw form of `data`, for a `shape` that has passed `CheckShape`. The array is flat, or nested
// along any of the shape's axes. A value that `type` cannot hold is an error, but for the rounding
// of a float.
absl::StatusOr<std::string> ReadJsonTensor(JsonDocument& document, const JsonValue& data,
                                           DataType type, const Shape& shape);

// As a flat array. Fails on BYTES that are not UTF-8.
absl::Status AppendJsonTensor(const Tensor& tensor, std::string& json);

}  // namespace sennit::server
