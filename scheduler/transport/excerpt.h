// The parts of a prepared model's files that go to a remote worker, named by their content.
#pragma once

#include <array>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "proto/worker_service.pb.h"
#include "scheduler/partition/partition.h"
#include "scheduler/prepare/prepared_model.h"

namespace sennit {

// All of the graph file, and of the weights file what the partition reads. Importing and surveying
// may read any node's attributes and short vectors (sizes, scales), so those always go too.
absl::StatusOr<std::array<wire::Excerpt, 2>> ExcerptsFor(const PreparedModel& model,
                                                         const Partition& partition);

// Passes the bytes of the ranges to `sink`, at most `kChunkBytes` at a time. Maps nothing.
absl::Status ReadExcerpt(const FileDescriptor& file, const wire::Excerpt& excerpt,
                         absl::FunctionRef<absl::Status(std::string_view)> sink);

// What `excerpt.digest` must be, for this file.
absl::StatusOr<std::string> DigestExcerpt(const FileDescriptor& file, const wire::Excerpt& excerpt);

}  // namespace sennit
