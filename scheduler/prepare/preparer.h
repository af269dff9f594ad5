// Prepares models in child processes, so that a hostile one can end nothing else.
#pragma once

#include <filesystem>
#include <memory>
#include <stop_token>

#include "scheduler/options.h"
#include "scheduler/prepare/cache_folder.h"
#include "scheduler/prepare/prepared_model.h"

namespace sennit {

// How a prepare child exits when an allocation fails.
inline constexpr int kOutOfMemoryExit = 12;

// Thread-safe.
class Preparer {
 public:
  // Fails if the cache folder cannot be written.
  static absl::StatusOr<std::unique_ptr<Preparer>> Create(PrepareOptions options);

  // Besides the model's own errors: RESOURCE_EXHAUSTED past the memory limit, DEADLINE_EXCEEDED
  // past the time limit, INTERNAL if the child crashes, and UNAVAILABLE on `stop`.
  absl::StatusOr<PreparedModel> Prepare(const std::filesystem::path& file,
                                        const ModelOptions& model,
                                        const std::stop_token& stop = {}) const;

  const std::filesystem::path& cache_dir() const { return folder_->path(); }

 private:
  Preparer(PrepareOptions options, std::unique_ptr<CacheFolder> folder)
      : options_(std::move(options)), folder_(std::move(folder)) {}

  const PrepareOptions options_;
  const std::unique_ptr<CacheFolder> folder_;
};

}  // namespace sennit
