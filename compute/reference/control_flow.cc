#include "graph/ops/control_flow.h"

#include <algorithm>

#include "compute/reference/arithmetic.h"
#include "compute/reference/families.h"
#include "graph/ops/axes.h"

namespace sennit::reference {
namespace {

absl::Status RunIf(const ops::If& op, const Call& call) {
  const ops::If::Branch& branch = op.Taken(call.inputs[0]);
  if (!branch.graph) return Invalid("%s: %s", branch.name, branch.error);
  auto results = call.run_subgraph(branch.name, call.inputs.subspan(1));
  if (!results.ok()) return WithContext(results.status(), branch.name);
  std::ranges::move(*results, call.outputs.begin());
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Tensor>> RunBody(const Call& call, std::span<const Tensor> arguments,
                                            int64_t iteration) {
  auto results = call.run_subgraph("body", arguments);
  if (results.ok()) return results;
  return WithContext(results.status(), absl::StrFormat("iteration %d", iteration));
}

// Calls `copy(run of whole, run of slice)` for each contiguous run of one slice along `axis`.
template <typename Copy>
void ForEachSliceRun(const Tensor& whole, size_t axis, int64_t index, const Tensor& slice,
                     const Copy& copy) {
  if (slice.bytes().empty()) return;
  const size_t runs = ElementCount(std::span(whole.shape()).first(axis));
  const size_t size = slice.bytes().size() / runs;
  for (size_t run = 0; run < runs; ++run) {
    copy(whole.bytes().subspan(((run * whole.shape()[axis]) + index) * size, size),
         slice.bytes().subspan(run * size, size));
  }
}

// What one output of a body gave in each iteration.
class ResultStack {
 public:
  ResultStack(const ops::Iteration& op, size_t body_output, std::span<const Shape> body_inputs)
      : body_output_(body_output),
        type_(op.body->info(op.body->outputs[body_output].value).type),
        shape_(op.EmptyResultShape(body_output, body_inputs)) {}

  absl::Status Append(const std::vector<Tensor>& results) {
    const Tensor& result = results[body_output_];
    if (slices_.empty()) shape_ = result.shape();
    if (result.shape() != shape_) {
      return Invalid("expected body output %d of shape %s in every iteration, got %s", body_output_,
                     ToString(shape_), ToString(result.shape()));
    }
    slices_.push_back(result);
    return absl::OkStatus();
  }

  absl::StatusOr<Tensor> Join(ops::Scan::Sweep sweep, const TensorAllocator& allocate) const {
    SENNIT_ASSIGN_OR_RETURN(const size_t axis, ops::CheckAxis(sweep.axis, shape_.size() + 1));
    const int64_t count = std::ssize(slices_);
    Shape shape = shape_;
    shape.insert(shape.begin() + axis, count);
    SENNIT_ASSIGN_OR_RETURN(Tensor joined, allocate(type_, shape));
    for (int64_t i = 0; i < count; ++i) {
      ForEachSliceRun(joined, axis, sweep.reverse ? count - 1 - i : i, slices_[i],
                      [](auto whole, auto slice) { std::ranges::copy(slice, whole.begin()); });
    }
    return joined;
  }

 private:
  size_t body_output_;
  DataType type_;
  Shape shape_;
  std::vector<Tensor> slices_;
};

std::vector<ResultStack> StacksFrom(const ops::Iteration& op, size_t first_output,
                                    std::span<const Shape> body_inputs) {
  std::vector<ResultStack> stacks;
  for (size_t i = first_output; i < op.body->outputs.size(); ++i) {
    stacks.emplace_back(op, i, body_inputs);
  }
  return stacks;
}

std::vector<Shape> ShapesOf(std::span<const Tensor> tensors) {
  std::vector<Shape> shapes;
  for (const Tensor& tensor : tensors) shapes.push_back(tensor.shape());
  return shapes;
}

absl::Status RunLoop(const ops::Loop& op, const Call& call) {
  using enum ops::Loop::Input;
  const auto is_true = [](const Tensor& flag) { return flag.bytes()[0] != std::byte{0}; };
  // A body may take the first two as scalars or as lists of one.
  const auto as_declared = [&](size_t input, const Tensor& scalar) {
    const bool is_list = op.body->info(op.body->inputs[input].value).has_rank(1);
    return scalar.Reshaped(is_list ? Shape{1} : Shape{});
  };
  const int64_t trips =
      call.has(kTripCount) ? call.inputs[kTripCount].elements<int64_t>()[0] : Greatest<int64_t>();

  std::vector<Tensor> arguments(call.inputs.begin(), call.inputs.end());
  arguments.resize(op.body->inputs.size());
  arguments[kTripCount] = as_declared(kTripCount, Tensor::Scalar<int64_t>(0));
  arguments[kCondition] = as_declared(
      kCondition, call.has(kCondition) ? call.inputs[kCondition] : Tensor::Scalar(true));
  std::vector<ResultStack> stacks = StacksFrom(op, 1 + op.states, ShapesOf(arguments));
  // The specification would have a loop with a trip count alone ignore the body's condition. ONNX
  // Runtime obeys it, and ONNX Script writes `for` with `break` that way.
  for (int64_t trip = 0; trip < trips && is_true(arguments[kCondition]); ++trip) {
    arguments[kTripCount] = as_declared(kTripCount, Tensor::Scalar(trip));
    SENNIT_ASSIGN_OR_RETURN(const std::vector<Tensor> results, RunBody(call, arguments, trip));
    if (results[0].element_count() != 1) {
      return Invalid("expected the body's condition to be a scalar, got shape %s",
                     ToString(results[0].shape()));
    }
    arguments[kCondition] = as_declared(kCondition, results[0]);
    std::copy_n(results.begin() + 1, op.states, arguments.begin() + kFirstState);
    for (ResultStack& stack : stacks) SENNIT_RETURN_IF_ERROR(stack.Append(results));
  }
  std::copy_n(arguments.begin() + kFirstState, op.states, call.outputs.begin());
  for (size_t i = 0; i < stacks.size(); ++i) {
    SENNIT_ASSIGN_OR_RETURN(call.outputs[op.states + i], stacks[i].Join({}, call.allocate));
  }
  return absl::OkStatus();
}

absl::StatusOr<Tensor> ScannedSlice(const Tensor& input, ops::Scan::Sweep sweep, int64_t step,
                                    const Shape& shape, const TensorAllocator& allocate) {
  const size_t axis = ops::AxisIndex(sweep.axis, input.rank());
  SENNIT_ASSIGN_OR_RETURN(Tensor result, allocate(input.type(), shape));
  ForEachSliceRun(input, axis, sweep.reverse ? input.shape()[axis] - 1 - step : step, result,
                  [](auto whole, auto slice) { std::ranges::copy(whole, slice.begin()); });
  return result;
}

absl::Status RunScan(const ops::Scan& op, const Call& call) {
  std::vector<Shape> shapes = ShapesOf(call.inputs);
  int64_t length = 0;
  for (size_t i = 0; i < op.scanned.size(); ++i) {
    Shape& shape = shapes[op.states + i];
    const size_t axis = ops::AxisIndex(op.scanned[i].axis, shape.size());
    length = shape[axis];
    shape.erase(shape.begin() + axis);
  }
  std::vector<Tensor> arguments(call.inputs.begin(), call.inputs.end());
  std::vector<ResultStack> stacks = StacksFrom(op, op.states, shapes);
  for (int64_t step = 0; step < length; ++step) {
    for (size_t i = op.states; i < op.states + op.scanned.size(); ++i) {
      SENNIT_ASSIGN_OR_RETURN(arguments[i], ScannedSlice(call.inputs[i], op.scanned[i - op.states],
                                                         step, shapes[i], call.allocate));
    }
    SENNIT_ASSIGN_OR_RETURN(const std::vector<Tensor> results, RunBody(call, arguments, step));
    for (size_t i = 0; i < op.states; ++i) {
      if (results[i].shape() != shapes[i]) {
        return Invalid("expected state %d to keep the shape %s, got %s", i, ToString(shapes[i]),
                       ToString(results[i].shape()));
      }
      arguments[i] = results[i];
    }
    for (ResultStack& stack : stacks) SENNIT_RETURN_IF_ERROR(stack.Append(results));
  }
  std::copy_n(arguments.begin(), op.states, call.outputs.begin());
  for (size_t i = 0; i < stacks.size(); ++i) {
    SENNIT_ASSIGN_OR_RETURN(call.outputs[op.states + i],
                            stacks[i].Join(op.results[i], call.allocate));
  }
  return absl::OkStatus();
}

}  // namespace

void AddControlFlow(Implementations& implementations) {
  implementations.Add("If", RunIf);
  implementations.Add("Loop", RunLoop);
  implementations.Add("Scan", RunScan);
}

}  // namespace sennit::reference
