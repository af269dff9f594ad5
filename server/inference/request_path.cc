#include "server/inference/request_path.h"

#include <chrono>
#include <utility>

#include "graph/core/status.h"
#include "server/inference/admission.h"
#include "server/inference/classification.h"
#include "server/log.h"

namespace sennit::server {
namespace {

using Clock = std::chrono::steady_clock;

// What an accepted request needs when its result arrives.
struct Submission {
  std::shared_ptr<const ServedModel> served;
  std::string id;
  Clock::time_point start;
  std::chrono::nanoseconds input_time{};
  int64_t rows = 1;
  std::vector<SelectedOutput> outputs;
};

// Completes `submission`, and returns the inputs to submit.
absl::StatusOr<std::vector<Tensor>> Accept(const Request& request, Scheduler& scheduler,
                                           const ClientRegions& regions, const Limits& limits,
                                           Submission& submission) {
  const Signature& signature = submission.served->model->signature();
  SENNIT_ASSIGN_OR_RETURN(submission.outputs, SelectOutputs(request, signature, regions));
  const auto allocate = [&](DataType type, const Shape& shape) {
    return scheduler.AllocateTensor(type, shape);
  };
  SENNIT_ASSIGN_OR_RETURN(std::vector<Tensor> inputs,
                          StageInputs(request, signature, limits, regions, allocate));
  if (submission.served->batched) submission.rows = inputs.front().shape().front();
  submission.input_time = Clock::now() - submission.start;
  return inputs;
}

// Counts and logs it. A fault of the server's names the line in the log.
absl::Status Failure(const Submission& submission, const absl::Status& error) {
  const ServedModel& served = *submission.served;
  const Clock::duration time = Clock::now() - submission.start;
  served.statistics->RecordFailure(error.code(), time);
  const std::string id =
      LogRequest({submission.id, served.name, std::to_string(served.version), error, time});
  const bool fault = ReasonFor(error.code()) == FailureReason::kBackend;
  return Error(error.code(), "model '%s': %s%s", served.name, error.message(),
               fault ? " (logged as request " + id + ")" : "");
}

absl::StatusOr<Reply> MakeReply(const Submission& submission,
                                const absl::StatusOr<InferResult>& result) {
  if (!result.ok()) return Failure(submission, result.status());
  const Clock::time_point computed = Clock::now();
  const ServedModel& served = *submission.served;
  Reply reply{.model = served.name, .version = served.version};
  for (const auto& [index, classification, destination] : submission.outputs) {
    const std::string& name = served.model->signature().outputs[index].name;
    absl::StatusOr<Tensor> tensor = result->outputs[index];
    if (classification)
      tensor = Classify(*tensor, served.batched, *classification, served.labels[index]);
    absl::Status status = tensor.status();
    if (destination) status = destination->Write(tensor->bytes());
    if (!status.ok()) return Failure(submission, WithContext(status, "output '" + name + "'"));
    reply.outputs.push_back({name, *std::move(tensor), destination.has_value()});
  }
  const Clock::time_point end = Clock::now();
  const RequestTimes times{end - submission.start, submission.input_time, end - computed};
  served.statistics->RecordSuccess(submission.rows, *result, times);
  LogRequest({submission.id, served.name, std::to_string(served.version), {}, times.total});
  return reply;
}

}  // namespace

void RequestPath::Infer(const Request& request, ReplyCallback done) const {
  const auto served = repository_.Find(request.model, request.version);
  if (!served.ok()) {
    LogRequest({request.id, request.model, request.version, served.status()});
    done(served.status());
    return;
  }
  Submission submission{.served = *served, .id = std::string(request.id), .start = Clock::now()};
  absl::StatusOr<std::vector<Tensor>> inputs =
      Accept(request, scheduler_, regions_, limits_, submission);
  if (!inputs.ok()) {
    done(Failure(submission, inputs.status()));
    return;
  }
  (*served)->model->Infer(
      {.inputs = *std::move(inputs),
       .priority = request.priority,
       .queue_timeout = request.queue_timeout,
       .cancel = request.cancel,
       .needed_by = request.needed_by},
      [submission = std::move(submission), done = std::move(done)](
          const absl::StatusOr<InferResult>& result) { done(MakeReply(submission, result)); });
}

absl::Status RequestPath::Refuse(const Request& request, const absl::Status& error) const {
  const auto served = repository_.Find(request.model, request.version);
  if (served.ok()) return Failure({*served, std::string(request.id), Clock::now()}, error);
  LogRequest({request.id, request.model, request.version, served.status()});
  return served.status();
}

}  // namespace sennit::server
