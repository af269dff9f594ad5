#include "compute/executor/run_budget.h"

#include <utility>

#include "graph/core/status.h"

namespace sennit {
namespace {

// About what a tensor takes besides its elements, which adds up when a loop keeps one per trip.
constexpr size_t kTensorOverheadBytes = 256;

}  // namespace

absl::Status RunBudget::CountTrip() {
  if (std::cmp_less_equal(++trips_, limits_.loop_trips)) return absl::OkStatus();
  return Error(absl::StatusCode::kResourceExhausted,
               "the request needs more than the limit of %d loop trips (--max-loop-trips)",
               limits_.loop_trips);
}

absl::Status RunBudget::CheckRoom(size_t bytes) const {
  const size_t needed = *held_ + bytes;
  if (needed <= limits_.request_bytes) return absl::OkStatus();
  return Error(absl::StatusCode::kResourceExhausted,
               "the request needs at least %d bytes of memory, above the limit of %d "
               "(--max-request-memory)",
               needed, limits_.request_bytes);
}

absl::Status RunBudget::Keep(size_t bytes) {
  SENNIT_RETURN_IF_ERROR(CheckRoom(bytes));
  *held_ += bytes;
  return absl::OkStatus();
}

absl::StatusOr<Tensor> RunBudget::Allocate(DataType type, const Shape& shape) {
  SENNIT_RETURN_IF_ERROR(CheckShape(shape));
  const size_t size = ElementCount(shape) * ElementSize(type);
  const size_t charge = size + kTensorOverheadBytes;
  SENNIT_RETURN_IF_ERROR(Keep(charge));
  SENNIT_ASSIGN_OR_RETURN(const std::shared_ptr<Buffer> buffer, Buffer::Allocate(size));
  const auto refund = [buffer, held = held_, charge](Buffer* /*same*/) { *held -= charge; };
  return Tensor::InBuffer(type, shape, std::shared_ptr<Buffer>(buffer.get(), refund),
                          buffer->bytes());
}

}  // namespace sennit
