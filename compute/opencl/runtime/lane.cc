#include "compute/opencl/runtime/lane.h"

#include <algorithm>
#include <utility>

#include "graph/core/buffer.h"

namespace sennit::opencl {
namespace {

// The device fetches one piece while the host stages the next.
constexpr size_t kStagedPieceBytes = size_t{2} << 20;

}  // namespace

absl::StatusOr<std::unique_ptr<Lane>> Lane::Create(Device& device, bool profiles) {
  SENNIT_ASSIGN_OR_RETURN(Handle<cl_command_queue> queue,
                          device.CreateQueue(profiles ? CL_QUEUE_PROFILING_ENABLE : 0));
  return std::unique_ptr<Lane>(new Lane(device, std::move(queue), profiles));
}

Lane::~Lane() { ReleaseStaging(); }

size_t Lane::bytes() const {
  size_t total = staging_.size();
  for (const SharedBuffer& blob : blobs_) total += blob ? blob->size() : 0;
  return total;
}

absl::Status Lane::Reserve(std::span<const size_t> blob_bytes, size_t transfer_bytes) {
  blobs_.resize(std::max(blobs_.size(), blob_bytes.size()));
  for (size_t i = 0; i < blob_bytes.size(); ++i) {
    if (blobs_[i] && blobs_[i]->size() >= blob_bytes[i]) continue;
    blobs_[i].reset();
    SENNIT_ASSIGN_OR_RETURN(blobs_[i], device_.Allocate(blob_bytes[i]));
  }
  return device_.info().unified_memory ? absl::OkStatus() : ReserveStaging(transfer_bytes);
}

absl::Status Lane::Write(std::span<const std::byte> source, cl_mem target) {
  std::byte* const staged = Stage(source.size());
  const size_t piece_bytes = staged != nullptr ? kStagedPieceBytes : source.size();
  for (size_t at = 0; at < source.size(); at += piece_bytes) {
    const size_t size = std::min(piece_bytes, source.size() - at);
    if (staged != nullptr) std::copy_n(&source[at], size, staged + at);
    const std::byte* piece = staged != nullptr ? staged + at : &source[at];
    SENNIT_RETURN_IF_ERROR(
        Check(clEnqueueWriteBuffer(queue(), target, CL_FALSE, at, size, piece, 0, nullptr, nullptr),
              "copy an input to the device"));
    if (at + size < source.size()) clFlush(queue());
  }
  return absl::OkStatus();
}

absl::Status Lane::Read(cl_mem source, size_t offset, std::span<std::byte> target) {
  if (target.empty()) return absl::OkStatus();
  std::byte* const staged = Stage(target.size());
  if (staged != nullptr) arrivals_.emplace_back(staged, target);
  return Check(clEnqueueReadBuffer(queue(), source, CL_FALSE, offset, target.size(),
                                   staged != nullptr ? staged : target.data(), 0, nullptr, nullptr),
               "copy an output from the device");
}

absl::Status Lane::Finish() {
  const cl_int error = clFinish(queue());
  for (const auto& [staged, target] : arrivals_) std::copy_n(staged, target.size(), target.data());
  arrivals_.clear();
  staged_bytes_ = 0;
  return Check(error, "finish a run on " + device_.info().name);
}

absl::Status Lane::ReserveStaging(size_t size) {
  size = std::min(size, device_.info().largest_allocation);
  if (size <= staging_.size()) return absl::OkStatus();
  ReleaseStaging();
  constexpr std::string_view kAction = "pin host memory";
  SENNIT_ASSIGN_OR_RETURN(staging_buffer_, Make(kAction, clCreateBuffer, device_.context(),
                                                CL_MEM_ALLOC_HOST_PTR, size, nullptr));
  cl_int error = CL_SUCCESS;
  void* mapped =
      clEnqueueMapBuffer(queue(), staging_buffer_.get(), CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0,
                         size, 0, nullptr, nullptr, &error);
  SENNIT_RETURN_IF_ERROR(Check(error, kAction));
  staging_ = {static_cast<std::byte*>(mapped), size};
  return absl::OkStatus();
}

void Lane::ReleaseStaging() {
  if (!staging_.empty()) {
    clEnqueueUnmapMemObject(queue(), staging_buffer_.get(), staging_.data(), 0, nullptr, nullptr);
    clFinish(queue());
  }
  staging_ = {};
  staging_buffer_.reset();
}

// Null if there is no room.
std::byte* Lane::Stage(size_t size) {
  if (staged_bytes_ + size > staging_.size()) return nullptr;
  return staging_.data() + std::exchange(staged_bytes_, staged_bytes_ + AlignUp(size));
}

}  // namespace sennit::opencl
