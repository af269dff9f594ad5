#include "compute/executor/program.h"

#include <algorithm>
#include <functional>

#include "compute/reference/reference_backend.h"

namespace sennit {

Program::Program(Graph graph, ModelContext& model)
    : graph_(std::move(graph)),
      model_(model),
      segments_(SplitIntoSegments(graph_)),
      plans_(segments_.size()) {}

absl::StatusOr<std::unique_ptr<Program>> Program::Create(Graph graph, ModelContext& model) {
  for (const Node& node : graph.nodes) {
    if (const absl::Status support = model.backend->Supports(graph, node); !support.ok()) {
      return WithContext(support, Describe(node));
    }
  }
  SENNIT_RETURN_IF_ERROR(model.backend->Lower(graph, model.options));
  std::unique_ptr<Program> program(new Program(std::move(graph), model));
  for (const Node& node : program->graph_.nodes) {
    for (const auto& [name, attribute] : node.attributes) {
      const auto* subgraph = std::get_if<Subgraph>(&attribute);
      if (subgraph == nullptr) continue;
      SENNIT_ASSIGN_OR_RETURN(auto subprogram, Create(**subgraph, model));
      program->subprograms_[{&node, name}] = std::move(subprogram);
    }
  }
  return program;
}

absl::StatusOr<std::vector<Tensor>> Program::Run(std::span<const Tensor> inputs,
                                                 const RunOptions& options,
                                                 RunBudget& budget) const {
  if (inputs.size() != graph_.inputs.size()) {
    return Invalid("expected %d graph inputs, got %d", graph_.inputs.size(), inputs.size());
  }
  Frame frame;
  for (size_t i = 0; i < inputs.size(); ++i) frame[graph_.inputs[i].value] = inputs[i];
  for (size_t index = 0; index < segments_.size(); ++index) {
    const Segment& segment = segments_[index];
    if (!segment.steps.empty()) SENNIT_RETURN_IF_ERROR(RunSteps(index, frame, options, budget));
    if (segment.tail != nullptr)
      SENNIT_RETURN_IF_ERROR(RunTail(*segment.tail, frame, options, budget));
    for (const ValueId value : segment.expiring) frame.erase(value);
  }
  std::vector<Tensor> outputs;
  outputs.reserve(graph_.outputs.size());
  for (const Port& output : graph_.outputs) outputs.push_back(Fetch(output.value, frame));
  return outputs;
}

bool Program::PlansOutput(size_t index) const {
  return std::ranges::any_of(segments_, [&](const Segment& segment) {
    return std::ranges::any_of(segment.outputs, [&](const Segment::Output& output) {
      return segment.values[output.slot] == graph_.outputs[index].value;
    });
  });
}

absl::Status Program::WarmUp(std::span<const TensorInfo> infos) const {
  const Segment& first = segments_.front();
  std::vector<Tensor> inputs;
  for (const Segment::Input& input : first.inputs) {
    const auto port = std::ranges::find(graph_.inputs, first.values[input.slot], &Port::value);
    const TensorInfo& info = infos[port - graph_.inputs.begin()];
    const std::optional<Shape> shape = info.shape();
    if (input.decides_shape || !shape || !CheckShape(*shape).ok()) return absl::OkStatus();
    inputs.push_back(Tensor::Borrow(info.type, *shape, nullptr));
  }
  return PlanFor(0, inputs).status();
}

void Program::Measure(MemoryUse& use) const {
  for (const PlanCache& plans : plans_) plans.Measure(use);
  for (const auto& [key, subprogram] : subprograms_) subprogram->Measure(use);
}

absl::StatusOr<std::shared_ptr<const Plan>> Program::PlanFor(size_t segment,
                                                             std::span<const Tensor> inputs) const {
  const std::string key = PlanCache::Key(segments_[segment], inputs);
  if (auto cached = plans_[segment].Find(key)) return cached;

  std::vector<TensorInfo> infos;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Tensor& input = inputs[i];
    TensorInfo& info = infos.emplace_back(TensorInfo{input.type(), ToDims(input.shape())});
    if (!segments_[segment].inputs[i].decides_shape) continue;
    // A copy, since the plan may keep it after the caller's memory is gone.
    SENNIT_ASSIGN_OR_RETURN(Tensor copy,
                            Tensor::FromBytes(input.type(), input.shape(), input.bytes()));
    info = TensorInfo::Constant(std::move(copy));
  }
  SENNIT_ASSIGN_OR_RETURN(Plan specialised, Specialise(graph_, segments_[segment], infos, model_));
  auto plan = std::make_shared<const Plan>(std::move(specialised));
  plans_[segment].Insert(key, plan);
  return plan;
}

absl::Status Program::RunSteps(size_t segment, Frame& frame, const RunOptions& options,
                               RunBudget& budget) const {
  const Segment& layout = segments_[segment];
  absl::InlinedVector<Tensor, 4> inputs;
  for (const Segment::Input& input : layout.inputs) {
    inputs.push_back(frame.at(layout.values[input.slot]));
  }
  SENNIT_ASSIGN_OR_RETURN(const auto plan, PlanFor(segment, inputs));
  SENNIT_ASSIGN_OR_RETURN(auto outputs, plan->Run(inputs, options, budget));
  for (size_t i = 0; i < outputs.size(); ++i) {
    frame[layout.values[layout.outputs[i].slot]] = std::move(outputs[i]);
  }
  return absl::OkStatus();
}

absl::Status Program::RunTail(const Node& node, Frame& frame, const RunOptions& options,
                              RunBudget& budget) const {
  std::vector<Tensor> inputs;
  inputs.reserve(node.inputs.size());
  for (const ValueId input : node.inputs) inputs.push_back(Fetch(input, frame));

  // A node with subgraphs is observed through their steps.
  bool ran_subgraph = false;
  const auto run_subgraph =
      [&](std::string_view attribute,
          std::span<const Tensor> arguments) -> absl::StatusOr<std::vector<Tensor>> {
    ran_subgraph = true;
    if (node.op_type() != "If") SENNIT_RETURN_IF_ERROR(budget.CountTrip());
    return subprograms_.at({&node, attribute})
        ->Run(arguments,
              {.pool = options.pool, .observer = options.observer, .admit = options.admit}, budget);
  };
  const auto start = std::chrono::steady_clock::now();
  auto outputs = reference::Evaluate(node, inputs, std::bind_front(&RunBudget::Allocate, &budget),
                                     run_subgraph);
  if (!outputs.ok()) return WithContext(outputs.status(), Describe(node));
  if (options.observer && !ran_subgraph) {
    options.observer({graph_, node, "reference", 0, start, std::chrono::steady_clock::now()});
  }
  for (size_t i = 0; i < outputs->size(); ++i) frame[node.outputs[i]] = std::move((*outputs)[i]);
  return absl::OkStatus();
}

Tensor Program::Fetch(ValueId value, const Frame& frame) const {
  if (value == kNoValue) return {};
  const Tensor& constant = graph_.info(value).constant;
  return constant ? constant : frame.at(value);
}

}  // namespace sennit
