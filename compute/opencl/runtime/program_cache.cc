#include "compute/opencl/runtime/program_cache.h"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "compute/opencl/runtime/sources.h"
#include "graph/core/buffer.h"
#include "graph/io/file.h"

namespace sennit::opencl {
namespace {

constexpr const char* kBuildOptions = "-cl-std=CL1.2 -w";

absl::StatusOr<std::string> ProgramText(const ProgramSpec& spec) {
  std::string text;
  const auto append = [&](std::string_view path) {
    const auto source = std::ranges::find(EmbeddedSources(), path, &Source::path);
    if (source == EmbeddedSources().end()) {
      return Error(absl::StatusCode::kInternal, "%s is not embedded", path);
    }
    absl::StrAppendFormat(&text, "\n#line 1 \"%s\"\n%s", path, source->text);
    return absl::OkStatus();
  };
  SENNIT_RETURN_IF_ERROR(append("common.cl"));
  text += spec.text;
  for (const std::string_view path : spec.files) SENNIT_RETURN_IF_ERROR(append(path));
  return text;
}

std::string Checksum(std::string_view bytes) {
  return absl::StrFormat("%016x", std::hash<std::string_view>()(bytes));
}

// A file holds all that its binary depends on, then the binary's checksum, then the binary. Drivers
// crash on a damaged one.
std::string ReadBinary(const std::filesystem::path& path, std::string_view identity) {
  const auto file = Buffer::MapFile(path);
  if (!file.ok()) return "";
  const std::span<std::byte> bytes = (*file)->bytes();
  std::string_view content(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  if (!content.starts_with(identity)) return "";
  content.remove_prefix(identity.size());
  const std::string_view binary = content.substr(std::min(content.size(), Checksum("").size()));
  return content.starts_with(Checksum(binary)) ? std::string(binary) : "";
}

// Best effort: without the file, the program is only built again.
void WriteBinary(const std::filesystem::path& path, const std::string& identity,
                 cl_program program) {
  std::string binary(Query<size_t>(clGetProgramInfo, program, CL_PROGRAM_BINARY_SIZES), '\0');
  char* target = binary.data();
  if (binary.empty() || clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof(target),
                                         static_cast<void*>(&target), nullptr) != CL_SUCCESS) {
    return;
  }
  const std::string partial = absl::StrFormat("%s.%d", path.string(), gettid());
  std::error_code ignored;
  std::filesystem::create_directories(path.parent_path(), ignored);
  if (WriteFile(partial, identity + Checksum(binary) + binary).ok()) {
    std::filesystem::rename(partial, path, ignored);
  }
  std::filesystem::remove(partial, ignored);
}

}  // namespace

std::string_view TypeName(DataType type) {
  // By ONNX's number.
  static constexpr auto kNames =
      std::to_array<std::string_view>({"", "f32", "u8", "i8", "u16", "i16", "i32", "i64", "",
                                       "flag", "f16", "", "u32", "u64", "", "", "bf16"});
  return kNames[static_cast<size_t>(type)];
}

ProgramSpec& ProgramSpec::Define(std::string_view name, std::string_view value) {
  text.append("#define ").append(name).append(" ").append(value).append("\n");
  return *this;
}

ProgramSpec& ProgramSpec::Define(std::string_view name, int64_t value) {
  return Define(name, std::to_string(value));
}

ProgramSpec& ProgramSpec::Define(std::string_view name, DataType type) {
  return Define(name, TypeName(type));
}

absl::StatusOr<const Function*> ProgramCache::Get(const ProgramSpec& spec, std::string_view name) {
  std::string key = spec.text;
  for (const std::string_view path : spec.files) key.append(path).append("\n");
  Entry* entry = nullptr;
  {
    const std::scoped_lock lock(mutex_);
    std::unique_ptr<Entry>& slot = entries_[key];
    if (!slot) slot = std::make_unique<Entry>();
    entry = slot.get();
  }

  const std::scoped_lock lock(entry->mutex);
  if (entry->program.ok() && *entry->program == nullptr) entry->program = Load(spec);
  SENNIT_RETURN_IF_ERROR(entry->program.status());
  const std::string function_name(name);
  std::unique_ptr<Function>& function = entry->functions[function_name];
  if (function) return function.get();
  SENNIT_ASSIGN_OR_RETURN(Handle<cl_kernel> kernel,
                          Make("find the kernel " + function_name, clCreateKernel,
                               entry->program->get(), function_name.c_str()));
  function = std::make_unique<Function>();
  function->largest_group = std::min(
      device_.largest_group,
      Query<size_t>(clGetKernelWorkGroupInfo, kernel.get(), device_.id, CL_KERNEL_WORK_GROUP_SIZE));
  function->local_bytes =
      Query<cl_ulong>(clGetKernelWorkGroupInfo, kernel.get(), device_.id, CL_KERNEL_LOCAL_MEM_SIZE);
  function->kernel = std::move(kernel);
  return function.get();
}

size_t ProgramCache::size() const {
  const std::scoped_lock lock(mutex_);
  return entries_.size();
}

absl::StatusOr<Handle<cl_program>> ProgramCache::Load(const ProgramSpec& spec) const {
  SENNIT_ASSIGN_OR_RETURN(const std::string text, ProgramText(spec));
  const std::string identity = absl::StrFormat("%s\n%s\n%s\n%s\n%s", device_.platform, device_.name,
                                               device_.driver, kBuildOptions, text);
  const std::filesystem::path path = folder_ / Checksum(identity);
  if (const std::string binary = folder_.empty() ? "" : ReadBinary(path, identity);
      !binary.empty()) {
    const size_t size = binary.size();
    const auto* bytes = reinterpret_cast<const unsigned char*>(binary.data());
    auto program = Build(Make("load an OpenCL program", clCreateProgramWithBinary, context_, 1U,
                              &device_.id, &size, &bytes, nullptr));
    if (program.ok()) return program;
  }

  const char* source = text.c_str();
  auto program = Build(
      Make("create an OpenCL program", clCreateProgramWithSource, context_, 1U, &source, nullptr));
  if (program.ok() && !folder_.empty()) WriteBinary(path, identity, program->get());
  return program;
}

absl::StatusOr<Handle<cl_program>> ProgramCache::Build(
    absl::StatusOr<Handle<cl_program>> program) const {
  if (!program.ok()) return program;
  const absl::Status built =
      Check(clBuildProgram(program->get(), 1, &device_.id, kBuildOptions, nullptr, nullptr),
            "build an OpenCL program for " + device_.name);
  if (built.ok()) return program;
  return Error(
      built.code(), "%s: %.2000s", built.message(),
      Query<std::string>(clGetProgramBuildInfo, program->get(), device_.id, CL_PROGRAM_BUILD_LOG));
}

}  // namespace sennit::opencl
