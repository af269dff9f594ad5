#include "server/model/ensemble_run.h"

#include <algorithm>
#include <array>
#include <mutex>

#include "graph/core/status.h"
#include "server/metrics/statistics.h"

namespace sennit::server {
namespace {

// Members are found by name for each request, so one may have changed since the plan was checked.
absl::StatusOr<std::vector<Tensor>> ArrangeStepInputs(std::vector<NamedTensor> inputs,
                                                      const Signature& signature) {
  for (auto& [name, tensor] : inputs) {
    const auto spec = std::ranges::find(signature.inputs, name, &TensorSpec::name);
    if (spec != signature.inputs.end()) tensor = FitBatchAxis(tensor, *spec);
  }
  return signature.OrderInputs(std::move(inputs));
}

absl::Status CheckEnsembleOutput(const Tensor& tensor, const TensorSpec& spec) {
  const auto fits = [](Dim a, Dim b) { return !Conflict(a, b); };
  if (tensor.type() == spec.type && std::ranges::equal(tensor.shape(), *spec.dims, fits)) {
    return absl::OkStatus();
  }
  return Error(absl::StatusCode::kInternal, "output '%s' is %s %s, but the config says %s %s",
               spec.name, ToString(tensor.type()), ToString(tensor.shape()), ToString(spec.type),
               ToString(*spec.dims, std::array<std::string, 1>{"batch"}));
}

class EnsembleRun : public std::enable_shared_from_this<EnsembleRun> {
 public:
  EnsembleRun(std::shared_ptr<const EnsemblePlan> plan, Members members, InferRequest request,
              InferCallback done)
      : plan_(std::move(plan)),
        members_(std::move(members)),
        request_(std::move(request)),
        done_(std::move(done)),
        tensors_(std::exchange(request_.inputs, {})),
        readers_left_(plan_->tensors.size()),
        started_(plan_->steps.size()),
        on_cancel_(request_.cancel, Canceller{stop_}) {
    tensors_.resize(plan_->tensors.size());
    for (const size_t tensor : plan_->outputs) ++readers_left_[tensor];
    for (const EnsemblePlan::Step& step : plan_->steps) {
      for (const EnsemblePlan::Link& input : step.inputs) ++readers_left_[input.tensor];
    }
  }

  // A step may answer inside `Infer`. So one caller at a time loops here, and the stack stays flat.
  void Advance() {
    std::unique_lock lock(mutex_);
    if (std::exchange(advancing_, true)) return;
    while (const std::optional<size_t> step = NextStep()) {
      InferRequest request = request_;
      std::vector<NamedTensor> inputs = BeginStep(*step);
      lock.unlock();
      Submit(*step, std::move(request), std::move(inputs));
      lock.lock();
    }
    // After the answer nobody gets past the test above.
    advancing_ = running_ == 0;
    if (running_ > 0) return;
    lock.unlock();
    std::exchange(done_, nullptr)(TakeResult());
  }

 private:
  using Clock = std::chrono::steady_clock;

  struct Canceller {
    // A copy, since cancelling may end the run and destroy this.
    void operator()() const { std::stop_source(source).request_stop(); }

    std::stop_source source;
  };

  // These three need the lock.
  std::optional<size_t> NextStep() const {
    const auto is_there = [&](const EnsemblePlan::Link& link) {
      return static_cast<bool>(tensors_[link.tensor]);
    };
    for (size_t step = 0; failure_.ok() && step < started_.size(); ++step) {
      if (!started_[step] && std::ranges::all_of(plan_->steps[step].inputs, is_there)) return step;
    }
    return std::nullopt;
  }

  std::vector<NamedTensor> BeginStep(size_t step) {
    started_[step] = true;
    ++running_;
    std::vector<NamedTensor> inputs;
    for (const auto& [name, tensor] : plan_->steps[step].inputs) {
      inputs.push_back({name, tensors_[tensor]});
      if (--readers_left_[tensor] == 0) tensors_[tensor] = {};
    }
    return inputs;
  }

  absl::Status KeepOutputs(size_t step, const absl::StatusOr<InferResult>& result) {
    if (!result.ok()) return result.status();
    request_.follow_up = true;
    timings_.queue += result->timings.queue;
    timings_.compute += result->timings.compute;
    const std::vector<TensorSpec>& specs = members_[step]->model->signature().outputs;
    for (const auto& [name, tensor] : plan_->steps[step].outputs) {
      const auto spec = std::ranges::find(specs, name, &TensorSpec::name);
      if (spec == specs.end()) {
        return Error(absl::StatusCode::kUnavailable, "it no longer has the output '%s'", name);
      }
      tensors_[tensor] = result->outputs[spec - specs.begin()];
    }
    return absl::OkStatus();
  }

  void Submit(size_t step, InferRequest request, std::vector<NamedTensor> named) {
    const ServedModel& member = *members_[step];
    const Clock::time_point start = Clock::now();
    auto inputs = ArrangeStepInputs(std::move(named), member.model->signature());
    if (!inputs.ok()) return EndStep(step, 0, start, inputs.status());
    const int64_t rows = member.batched ? inputs->front().shape().front() : 1;
    request.inputs = *std::move(inputs);
    request.cancel = stop_.get_token();
    member.model->Infer(std::move(request), [self = shared_from_this(), step, rows,
                                             start](const absl::StatusOr<InferResult>& result) {
      self->EndStep(step, rows, start, result);
    });
  }

  void EndStep(size_t step, int64_t rows, Clock::time_point start,
               const absl::StatusOr<InferResult>& result) {
    Statistics& statistics = *members_[step]->statistics;
    if (result.ok()) {
      statistics.RecordSuccess(rows, *result, {.total = Clock::now() - start});
    } else {
      statistics.RecordFailure(result.status().code(), Clock::now() - start);
    }
    std::unique_lock lock(mutex_);
    --running_;
    const absl::Status kept = KeepOutputs(step, result);
    if (!kept.ok()) {
      failure_.Update(WithContext(kept, plan_->DescribeStep(step)));
    }
    lock.unlock();
    if (!kept.ok()) stop_.request_stop();
    Advance();
  }

  absl::StatusOr<InferResult> TakeResult() {
    const std::vector<Tensor> tensors = std::exchange(tensors_, {});
    SENNIT_RETURN_IF_ERROR(failure_);
    InferResult result{.timings = timings_, .runs = {{.compute = timings_.compute}}};
    result.timings.total = Clock::now() - arrival_;
    for (size_t i = 0; i < plan_->outputs.size(); ++i) {
      const TensorSpec& spec = plan_->signature.outputs[i];
      result.outputs.push_back(FitBatchAxis(tensors[plan_->outputs[i]], spec));
      SENNIT_RETURN_IF_ERROR(CheckEnsembleOutput(result.outputs.back(), spec));
    }
    return result;
  }

  const std::shared_ptr<const EnsemblePlan> plan_;
  const Members members_;
  const Clock::time_point arrival_ = Clock::now();
  std::stop_source stop_;

  std::mutex mutex_;
  // With no inputs: the pattern for each step's.
  InferRequest request_;
  InferCallback done_;
  // Each is dropped once its last reader has it.
  std::vector<Tensor> tensors_;
  std::vector<int> readers_left_;
  std::vector<bool> started_;
  int running_ = 0;
  bool advancing_ = false;
  InferTimings timings_;
  // The first.
  absl::Status failure_;

  std::stop_callback<Canceller> on_cancel_;
};

}  // namespace

void RunEnsemble(std::shared_ptr<const EnsemblePlan> plan, Members members, InferRequest request,
                 InferCallback done) {
  std::make_shared<EnsembleRun>(std::move(plan), std::move(members), std::move(request),
                                std::move(done))
      ->Advance();
}

}  // namespace sennit::server
