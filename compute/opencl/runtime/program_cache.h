// Builds each program once, and keeps the driver's binaries on disk.
#pragma once

#include <filesystem>
#include <mutex>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "compute/opencl/runtime/device_info.h"
#include "graph/core/data_type.h"

namespace sennit::opencl {

// A program is common.cl, then `text`, then the files. Extents never go into it: they are
// arguments, so that a new shape needs no new program.
struct ProgramSpec {
  ProgramSpec(std::initializer_list<std::string_view> paths) : files(paths) {}

  ProgramSpec& Define(std::string_view name, std::string_view value);
  ProgramSpec& Define(std::string_view name, int64_t value);
  // As the type's name in common.cl, such as `f32`.
  ProgramSpec& Define(std::string_view name, DataType type);

  // Paths from compute/opencl/.
  std::vector<std::string_view> files;
  // Definitions and generated code.
  std::string text;
};

std::string_view TypeName(DataType type);

// One `kernel` of a built program.
struct Function {
  Handle<cl_kernel> kernel;
  // The most work-items that a group may have, given the registers that it takes.
  size_t largest_group = 0;
  size_t local_bytes = 0;
  // Held from setting the arguments until the launch is queued.
  mutable std::mutex mutex;
};

// Thread-safe. Building one program holds up only those who want the same.
class ProgramCache {
 public:
  // With an empty `folder`, nothing is kept on disk.
  ProgramCache(cl_context context, const DeviceInfo& device, std::filesystem::path folder)
      : context_(context), device_(device), folder_(std::move(folder)) {}

  // Lives as long as the cache. A failed build's error holds the driver's log, and is remembered.
  absl::StatusOr<const Function*> Get(const ProgramSpec& spec, std::string_view name);

  size_t size() const;

 private:
  struct Entry {
    std::mutex mutex;
    absl::StatusOr<Handle<cl_program>> program = Handle<cl_program>();
    absl::flat_hash_map<std::string, std::unique_ptr<Function>> functions;
  };

  absl::StatusOr<Handle<cl_program>> Load(const ProgramSpec& spec) const;
  absl::StatusOr<Handle<cl_program>> Build(absl::StatusOr<Handle<cl_program>> program) const;

  cl_context context_;
  const DeviceInfo& device_;
  const std::filesystem::path folder_;
  mutable std::mutex mutex_;
  absl::flat_hash_map<std::string, std::unique_ptr<Entry>> entries_;
};

}  // namespace sennit::opencl
