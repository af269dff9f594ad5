#include "server/model/ensemble_plan.h"

#include <algorithm>
#include <map>
#include <span>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "graph/core/status.h"
#include "server/config/data_types.h"

namespace sennit::server {
namespace {

using TensorNumbers = std::map<std::string, size_t>;
using SortedNames = std::map<std::string, std::string>;

// Checks take time that grows with its square.
constexpr int kMostSteps = 1024;

// One end of a link between steps.
struct LinkEnd {
  const TensorSpec* spec = nullptr;
  bool batched = false;
  std::string description;
};

template <typename Port>
absl::StatusOr<TensorSpec> DeclaredSpec(const Port& port, bool batched) {
  const DataType type = FromConfigType(port.data_type());
  if (type == DataType::kUndefined)
    return Invalid("the ensemble's tensor '%s' needs a data_type", port.name());
  Dims dims(batched ? 1 : 0, Dim::Symbol(0));
  for (const int64_t extent : port.has_reshape() ? port.reshape().shape() : port.dims()) {
    dims.push_back(extent < 0 ? Dim() : Dim(extent));
  }
  return TensorSpec{port.name(), type, dims};
}

absl::StatusOr<Signature> DeclaredSignature(const inference::ModelConfig& config) {
  if (config.input().empty() || config.output().empty()) {
    return Invalid("an ensemble's config must list its inputs and outputs");
  }
  Signature signature{.symbols = {"batch"}};
  const bool batched = config.max_batch_size() > 0;
  for (const inference::ModelInput& input : config.input()) {
    SENNIT_ASSIGN_OR_RETURN(signature.inputs.emplace_back(), DeclaredSpec(input, batched));
  }
  for (const inference::ModelOutput& output : config.output()) {
    SENNIT_ASSIGN_OR_RETURN(signature.outputs.emplace_back(), DeclaredSpec(output, batched));
  }
  return signature;
}

absl::StatusOr<size_t> DefineTensor(const std::string& name, TensorNumbers& numbers,
                                    EnsemblePlan& plan) {
  if (!numbers.emplace(name, plan.tensors.size()).second) {
    return Invalid("tensor '%s' already comes from an input of the ensemble or from a step", name);
  }
  plan.tensors.push_back(name);
  return plan.tensors.size() - 1;
}

absl::StatusOr<size_t> LookUpTensor(const std::string& name, const TensorNumbers& numbers) {
  const auto found = numbers.find(name);
  if (found != numbers.end()) return found->second;
  return Invalid("tensor '%s' is neither an input of the ensemble nor a value in an output_map",
                 name);
}

absl::Status AddStep(const inference::ModelEnsembling::Step& written, TensorNumbers& numbers,
                     EnsemblePlan& plan) {
  EnsemblePlan::Step& step = plan.steps.emplace_back();
  step.model = written.model_name();
  step.version = VersionOf(written);
  if (step.model.empty()) return Invalid("it needs a model_name");
  if (written.output_map().empty()) return Invalid("it needs an output_map");
  for (const auto& [name, tensor] :
       SortedNames(written.output_map().begin(), written.output_map().end())) {
    SENNIT_ASSIGN_OR_RETURN(const size_t number, DefineTensor(tensor, numbers, plan));
    step.outputs.push_back({name, number});
  }
  return absl::OkStatus();
}

absl::Status LinkInputs(const inference::ModelEnsembling::Step& written,
                        const TensorNumbers& numbers, EnsemblePlan::Step& step) {
  for (const auto& [name, tensor] :
       SortedNames(written.input_map().begin(), written.input_map().end())) {
    SENNIT_ASSIGN_OR_RETURN(const size_t number, LookUpTensor(tensor, numbers));
    step.inputs.push_back({name, number});
  }
  return absl::OkStatus();
}

absl::Status CheckEveryStepCanRun(const EnsemblePlan& plan) {
  std::vector<bool> made(plan.signature.inputs.size(), true);
  made.resize(plan.tensors.size());
  const auto is_made = [&](const EnsemblePlan::Link& link) -> bool { return made[link.tensor]; };
  for (bool progress = true; std::exchange(progress, false);) {
    for (const EnsemblePlan::Step& step : plan.steps) {
      if (is_made(step.outputs.front()) || !std::ranges::all_of(step.inputs, is_made)) continue;
      for (const EnsemblePlan::Link& output : step.outputs) made[output.tensor] = true;
      progress = true;
    }
  }
  std::vector<std::string> waits;
  for (size_t i = 0; i < plan.steps.size(); ++i) {
    const auto lacking = std::ranges::find_if_not(plan.steps[i].inputs, is_made);
    if (lacking == plan.steps[i].inputs.end()) continue;
    waits.push_back(
        absl::StrFormat("%s waits for '%s'", plan.DescribeStep(i), plan.tensors[lacking->tensor]));
  }
  if (waits.empty()) return absl::OkStatus();
  return Invalid("the ensemble's steps form a cycle: %s", absl::StrJoin(waits, ", "));
}

// `kind` is "input" or "output".
absl::StatusOr<LinkEnd> MemberEnd(const ServedModel& member, const std::vector<TensorSpec>& specs,
                                  std::string_view kind, const std::string& name) {
  const auto spec = std::ranges::find(specs, name, &TensorSpec::name);
  if (spec != specs.end()) {
    return LinkEnd{&*spec, member.batched,
                   absl::StrFormat("%s '%s' of model '%s'", kind, name, member.name)};
  }
  const auto quote = [](std::string* text, const TensorSpec& other) {
    absl::StrAppendFormat(text, "'%s'", other.name);
  };
  return Invalid("%s_map has the key '%s', but the %ss of model '%s' are %s", kind, name, kind,
                 member.name, absl::StrJoin(specs, ", ", quote));
}

bool EndsFit(const LinkEnd& a, const LinkEnd& b) {
  if (a.spec->type != b.spec->type) return false;
  if (!a.spec->dims || !b.spec->dims) return true;
  const auto agree = [&](size_t skip_a, size_t skip_b) {
    return std::ranges::equal(std::span(*a.spec->dims).subspan(skip_a),
                              std::span(*b.spec->dims).subspan(skip_b),
                              [](Dim x, Dim y) { return !Conflict(x, y); });
  };
  return agree(0, 0) || agree(a.batched ? 1 : 0, b.batched ? 1 : 0);
}

std::string DescribeEnd(const LinkEnd& end) {
  const auto extent = [](std::string* text, Dim dim) {
    absl::StrAppend(text, dim.is_number() ? dim.number() : -1);
  };
  const std::optional<Dims>& dims = end.spec->dims;
  return absl::StrFormat("%s is %s [%s]", end.description, ToString(end.spec->type),
                         dims ? absl::StrJoin(*dims, ",", extent) : "...");
}

absl::Status CheckLink(const std::string& tensor, const LinkEnd& source, const LinkEnd& reader) {
  if (EndsFit(source, reader)) return absl::OkStatus();
  return Invalid("the two ends of tensor '%s' differ: %s, and %s", tensor, DescribeEnd(source),
                 DescribeEnd(reader));
}

absl::Status CheckStepInputs(const EnsemblePlan& plan, const EnsemblePlan::Step& step,
                             const ServedModel& member, std::span<const LinkEnd> sources) {
  const std::vector<TensorSpec>& specs = member.model->signature().inputs;
  for (const auto& [name, tensor] : step.inputs) {
    SENNIT_ASSIGN_OR_RETURN(const LinkEnd reader, MemberEnd(member, specs, "input", name));
    SENNIT_RETURN_IF_ERROR(CheckLink(plan.tensors[tensor], sources[tensor], reader));
  }
  for (const TensorSpec& spec : specs) {
    if (std::ranges::count(step.inputs, spec.name, &EnsemblePlan::Link::name) > 0) continue;
    return Invalid("no input_map has the key '%s', which is an input of model '%s'", spec.name,
                   member.name);
  }
  return absl::OkStatus();
}

}  // namespace

std::string VersionOf(const inference::ModelEnsembling::Step& step) {
  return step.model_version() > 0 ? std::to_string(step.model_version()) : "";
}

std::string EnsemblePlan::DescribeStep(size_t step) const {
  return absl::StrFormat("step %d (model '%s')", step + 1, steps[step].model);
}

absl::StatusOr<EnsemblePlan> EnsemblePlan::Of(const inference::ModelConfig& config) {
  const auto& written = config.ensemble_scheduling().step();
  if (written.empty() || written.size() > kMostSteps) {
    return Invalid("ensemble_scheduling has %d steps; an ensemble has 1 to %d", written.size(),
                   kMostSteps);
  }
  EnsemblePlan plan{.max_batch_size = config.max_batch_size()};
  SENNIT_ASSIGN_OR_RETURN(plan.signature, DeclaredSignature(config));
  TensorNumbers numbers;
  for (const TensorSpec& input : plan.signature.inputs) {
    SENNIT_RETURN_IF_ERROR(DefineTensor(input.name, numbers, plan).status());
  }
  for (int i = 0; i < written.size(); ++i) {
    const absl::Status added = AddStep(written[i], numbers, plan);
    SENNIT_RETURN_IF_ERROR(WithContext(added, plan.DescribeStep(i)));
  }
  for (int i = 0; i < written.size(); ++i) {
    SENNIT_RETURN_IF_ERROR(
        WithContext(LinkInputs(written[i], numbers, plan.steps[i]), plan.DescribeStep(i)));
  }
  for (const TensorSpec& output : plan.signature.outputs) {
    SENNIT_ASSIGN_OR_RETURN(plan.outputs.emplace_back(), LookUpTensor(output.name, numbers));
  }
  SENNIT_RETURN_IF_ERROR(CheckEveryStepCanRun(plan));
  return plan;
}

absl::Status EnsemblePlan::Check(const Members& members) const {
  const auto own_end = [&](const TensorSpec& spec, std::string_view kind) {
    return LinkEnd{&spec, max_batch_size > 0, absl::StrFormat("the ensemble's %s", kind)};
  };
  std::vector<LinkEnd> sources;
  for (const TensorSpec& input : signature.inputs) sources.push_back(own_end(input, "input"));
  sources.resize(tensors.size());
  for (size_t i = 0; i < steps.size(); ++i) {
    const ServedModel& member = *members[i];
    for (const auto& [name, tensor] : steps[i].outputs) {
      SENNIT_ASSIGN_OR_RETURN(sources[tensor],
                              MemberEnd(member, member.model->signature().outputs, "output", name));
    }
  }
  for (size_t i = 0; i < steps.size(); ++i) {
    SENNIT_RETURN_IF_ERROR(CheckStepInputs(*this, steps[i], *members[i], sources));
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    SENNIT_RETURN_IF_ERROR(CheckLink(tensors[outputs[i]], sources[outputs[i]],
                                     own_end(signature.outputs[i], "output")));
  }
  return absl::OkStatus();
}

Tensor FitBatchAxis(const Tensor& tensor, const TensorSpec& spec) {
  if (!spec.dims) return tensor;
  Shape shape = tensor.shape();
  if (shape.size() + 1 == spec.dims->size()) {
    shape.insert(shape.begin(), 1);
  } else if (shape.size() == spec.dims->size() + 1 && shape.front() == 1) {
    shape.erase(shape.begin());
  }
  return tensor.Reshaped(std::move(shape));
}

}  // namespace sennit::server
