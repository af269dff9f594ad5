// A remote worker's folder of the graphs and weights that it has been sent.
#pragma once

#include <filesystem>
#include <optional>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "proto/worker_service.pb.h"
#include "scheduler/ipc/file_descriptor.h"

namespace sennit {

// Refuses a malformed digest, and ranges that are out of order or outside the file.
absl::Status CheckExcerpt(const wire::Excerpt& excerpt);

// An entry is a sparse file named after its digest, which appears whole, by a rename. Any number of
// processes may share the folder, and anybody may delete any of it. Excerpts are checked ones.
class ExcerptCache {
 public:
  // The next bytes of the ranges, which last until the next call.
  using Source = absl::FunctionRef<absl::StatusOr<std::string_view>()>;

  ExcerptCache(std::filesystem::path folder, size_t max_bytes)
      : folder_(std::move(folder)), max_bytes_(max_bytes) {}

  // Reads the entry through, and removes it if it is damaged. Counts as a use.
  std::optional<FileDescriptor> Find(const wire::Excerpt& excerpt) const;
  // First removes the least recently used entries to make room. Takes all the bytes from `source`,
  // even if they cannot be written.
  absl::StatusOr<FileDescriptor> Store(const wire::Excerpt& excerpt, Source source) const;

 private:
  std::filesystem::path EntryPath(std::string_view name) const;
  void MakeRoom(size_t bytes) const;

  std::filesystem::path folder_;
  size_t max_bytes_;
};

}  // namespace sennit
