#include "server/inference/request_path.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "absl/strings/str_join.h"
#include "graph/core/status.h"
#include "server/inference/classification.h"
#include "server/log.h"

namespace sennit::server {
namespace {

using Clock = std::chrono::steady_clock;

struct SelectedOutput {
  // In the signature.
  size_t index = 0;
  std::optional<int64_t> classification;
};

// What an accepted request needs when its result arrives.
struct Submission {
  std::shared_ptr<const ServedModel> served;
  std::string id;
  Clock::time_point start;
  std::chrono::nanoseconds input_time{};
  int64_t rows = 1;
  std::vector<SelectedOutput> outputs;
};

absl::StatusOr<size_t> FindOutput(const std::vector<TensorSpec>& specs, std::string_view name) {
  std::vector<std::string> names;
  for (size_t i = 0; i < specs.size(); ++i) {
    if (specs[i].name == name) return i;
    names.push_back(specs[i].name);
  }
  return Invalid("the model has no output '%s'; it has '%s'", name, absl::StrJoin(names, "', '"));
}

absl::StatusOr<std::vector<SelectedOutput>> SelectOutputs(
    const std::vector<TensorSpec>& specs, const std::vector<Request::Output>& requested) {
  std::vector<SelectedOutput> selected;
  if (requested.empty()) {
    for (size_t i = 0; i < specs.size(); ++i) selected.push_back({.index = i});
  }
  std::vector<bool> taken(specs.size());
  for (const auto& [name, classification] : requested) {
    SENNIT_ASSIGN_OR_RETURN(const size_t index, FindOutput(specs, name));
    if (taken[index]) return Invalid("output '%s' is requested twice", name);
    taken[index] = true;
    if (classification && *classification <= 0) {
      return Invalid("output '%s': classification must be above 0, not %d", name, *classification);
    }
    selected.push_back({index, classification});
  }
  return selected;
}

// Only BYTES elements are copied.
absl::StatusOr<Tensor> ViewInput(const Request::Input& input) {
  if (input.type == DataType::kBytes) {
    return Tensor::FromBytes(input.type, input.shape, input.bytes);
  }
  SENNIT_RETURN_IF_ERROR(CheckTensorBytes(input.type, input.shape, input.bytes));
  if (input.type == DataType::kBool) {
    for (const std::byte byte : input.bytes) {
      if (byte > std::byte{1}) return Invalid("BOOL is 0 or 1, not %d", static_cast<int>(byte));
    }
  }
  return Tensor::Borrow(input.type, input.shape, input.bytes.data());
}

// Shared memory is taken only after every check has passed.
absl::StatusOr<std::vector<Tensor>> StageInputs(const std::vector<Request::Input>& inputs,
                                                const Signature& signature, Scheduler& scheduler) {
  std::vector<NamedTensor> views;
  for (const Request::Input& input : inputs) {
    absl::StatusOr<Tensor> view = ViewInput(input);
    if (!view.ok()) return WithContext(view.status(), absl::StrFormat("input '%s'", input.name));
    views.push_back({std::string(input.name), *std::move(view)});
  }
  SENNIT_ASSIGN_OR_RETURN(std::vector<Tensor> tensors, signature.OrderInputs(std::move(views)));
  for (Tensor& tensor : tensors) {
    if (tensor.type() == DataType::kBytes) continue;
    SENNIT_ASSIGN_OR_RETURN(Tensor shared, scheduler.AllocateTensor(tensor.type(), tensor.shape()));
    std::copy(tensor.bytes().begin(), tensor.bytes().end(), shared.bytes().begin());
    tensor = std::move(shared);
  }
  return tensors;
}

// Completes `submission`, and returns the inputs to submit.
absl::StatusOr<std::vector<Tensor>> Accept(const Request& request, Scheduler& scheduler,
                                           Submission& submission) {
  const Signature& signature = submission.served->model->signature();
  SENNIT_ASSIGN_OR_RETURN(submission.outputs, SelectOutputs(signature.outputs, request.outputs));
  SENNIT_ASSIGN_OR_RETURN(std::vector<Tensor> inputs,
                          StageInputs(request.inputs, signature, scheduler));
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
  for (const auto& [index, classification] : submission.outputs) {
    const std::string& name = served.model->signature().outputs[index].name;
    absl::StatusOr<Tensor> tensor = result->outputs[index];
    if (classification)
      tensor = Classify(*tensor, served.batched, *classification, served.labels[index]);
    if (!tensor.ok()) {
      return Failure(submission, WithContext(tensor.status(), "output '" + name + "'"));
    }
    reply.outputs.push_back({name, *std::move(tensor)});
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
  absl::StatusOr<std::vector<Tensor>> inputs = Accept(request, scheduler_, submission);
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
