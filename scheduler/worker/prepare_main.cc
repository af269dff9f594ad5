// The prepare child: from a user's model to a cache entry.
#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <fstream>
#include <new>

#include "compute/reference/reference_backend.h"
#include "graph/onnx/import.h"
#include "graph/passes/optimise.h"
#include "scheduler/cores.h"
#include "scheduler/ipc/child_process.h"
#include "scheduler/ipc/wire.h"
#include "scheduler/prepare/cache.h"
#include "scheduler/prepare/cache_key.h"
#include "scheduler/prepare/preparer.h"
#include "scheduler/worker/entry_points.h"

namespace sennit {
namespace {

// What RLIMIT_DATA counts so far. It is small, except under a sanitizer.
size_t WritableBytes() {
  std::ifstream statm("/proc/self/statm");
  size_t pages = 0;
  for (int field = 0; field < 6; ++field) statm >> pages;
  return pages * sysconf(_SC_PAGESIZE);
}

// Parsing, folding and writing each hold a copy of the weights at worst. Mapped files are free.
absl::Status LimitMemory(size_t bytes, std::span<const std::filesystem::path> files) {
  for (const std::filesystem::path& file : files) {
    std::error_code error;
    const size_t size = std::filesystem::file_size(file, error);
    if (!error) bytes += 4 * size;
  }
  rlimit limit{};
  getrlimit(RLIMIT_DATA, &limit);
  limit.rlim_cur = std::min<rlim_t>(bytes, limit.rlim_max);
  return setrlimit(RLIMIT_DATA, &limit) == 0 ? absl::OkStatus() : SystemError("limiting memory");
}

absl::StatusOr<PreparedModel> PrepareAsAsked(const wire::PrepareRequest& request) {
  const std::filesystem::path path = request.model_path();
  const size_t allowance = WritableBytes() + request.memory_bytes();
  SENNIT_RETURN_IF_ERROR(LimitMemory(allowance, {&path, 1}));
  // This applies the limits, also to a model that the cache has.
  const ModelLimits limits = FromWire(request.limits());
  SENNIT_ASSIGN_OR_RETURN(const std::vector<std::filesystem::path> files,
                          CheckOnnxFile(path, limits));
  SENNIT_RETURN_IF_ERROR(LimitMemory(allowance, files));

  const Strings disabled(request.disabled_passes().begin(), request.disabled_passes().end());
  SENNIT_ASSIGN_OR_RETURN(const std::string key, CacheKey(files, disabled));
  const PreparedCache cache(request.cache_dir(), request.cache_bytes());
  if (std::optional<PreparedModel> cached = cache.Find(key)) return *std::move(cached);

  SENNIT_ASSIGN_OR_RETURN(Graph graph, ImportOnnxFile(path, limits));
  SENNIT_RETURN_IF_ERROR(Optimise(graph, reference::ReferenceEvaluator(), disabled));
  // One model must never be stored under another's key.
  SENNIT_ASSIGN_OR_RETURN(const std::string key_now, CacheKey(files, disabled));
  if (key_now != key) return absl::AbortedError("the model's files changed while they were read");
  return cache.Store(key, graph);
}

}  // namespace

absl::Status PrepareMain() {
  SENNIT_ASSIGN_OR_RETURN(Channel parent, ChildProcess::ConnectToParent());
  std::set_new_handler([] { std::_Exit(kOutOfMemoryExit); });
  GiveWayToRequests();

  wire::PrepareRequest request;
  SENNIT_RETURN_IF_ERROR(parent.Receive(request).status());
  const absl::StatusOr<PreparedModel> model = PrepareAsAsked(request);
  if (!model.ok()) return parent.Send(ToWire(model.status()));
  return parent.Send(wire::Status(),
                     std::array{model->graph_file.get(), model->weights_file.get()});
}

}  // namespace sennit
