// Generates the kernel of a chain. A lone element-wise node is a chain of one step.
#include <algorithm>

#include "compute/lowering/batch_norm.h"
#include "compute/opencl/elementwise/chain.h"
#include "compute/opencl/elementwise/formulas.h"
#include "compute/opencl/families.h"
#include "compute/opencl/movement/walk.h"

namespace sennit::opencl {
namespace {

// `direction` is "from" or "to" the bits in memory. Integers convert implicitly.
std::string ConvertedBits(std::string_view direction, DataType type, std::string value) {
  if (!kFloatTypes.contains(type)) return value;
  return absl::StrFormat("%s_%s(%s)", direction, TypeName(type), value);
}

class ChainGenerator {
 public:
  ChainGenerator(const KernelRequest& request, const Chain& chain,
                 const std::map<ValueId, TensorInfo>& infos)
      : request_(request), chain_(chain), infos_(infos) {
    for (const Node& step : chain.steps) {
      // CastLike takes only the type of its other input.
      const size_t count = step.op_type() == "CastLike" ? 1 : step.inputs.size();
      std::vector<FormulaWriter::Term> terms;
      for (const ValueId input : std::span(step.inputs).first(count))
        terms.push_back(TermOf(input));
      const ValueId output = step.outputs[0];
      result_ = names_[output] = writer_.Compute(step, terms, infos.at(output).type);
    }
  }

  void Launch(KernelBuilder& builder) const {
    const Shape shape = request_.output_shape();
    const size_t output_size = ElementSize(chain_.type);
    size_t widest = output_size;
    std::vector<Shape> strides;
    for (const size_t input : tensors_) {
      const size_t size = ElementSize(request_.type(input));
      widest = std::max(widest, size);
      strides.push_back(BroadcastSteps(request_.shape(input), shape.size()));
      if (size == output_size && ElementCount(request_.shape(input)) == ElementCount(shape)) {
        builder.AllowInPlace(input);
      }
    }
    Walk walk(shape, strides);
    const int64_t most_lanes = widest <= 2 ? 8 : 4;
    const int64_t lanes = walk.TryStepping(most_lanes) ? most_lanes : 1;

    std::vector<Argument> arguments{Output{}, walk.count(), walk.Extents()};
    for (size_t i = 0; i < tensors_.size(); ++i) {
      arguments.insert(arguments.end(), {Input{tensors_[i]}, walk.Strides(i)});
    }
    arguments.insert(arguments.end(), writer_.parameters().begin(), writer_.parameters().end());
    if (writer_.may_fault()) {
      arguments.emplace_back(builder.AddFault("expected integer divisors other than 0, got 0"));
    }
    builder.LaunchEach(Program(walk, lanes), "chain", walk.count(), std::move(arguments));
  }

 private:
  // An input of the chain is read when a step first needs it.
  FormulaWriter::Term TermOf(ValueId value) {
    if (value == kNoValue) return {};
    const TensorInfo& info = infos_.at(value);
    std::string& name = names_[value];
    if (name.empty() && IsFloatParameter(info)) {
      name = writer_.Parameter(ToVector<float>(info.constant)[0]);
    } else if (name.empty()) {
      const std::string bits = absl::StrFormat("x%d.lane[lane]", tensors_.size());
      name = writer_.Declare(info.type, ConvertedBits("from", info.type, bits));
      tensors_.push_back(std::ranges::find(chain_.inputs, value) - chain_.inputs.begin());
    }
    return {&info, name};
  }

  ProgramSpec Program(const Walk& walk, int64_t lanes) const {
    std::string parameters;
    std::string reads;
    for (size_t i = 0; i < tensors_.size(); ++i) {
      const std::string_view bits = BitsType(ElementSize(request_.type(tensors_[i])));
      absl::StrAppendFormat(&parameters, ", global const %s* POINTER(input%d), Axes strides%d",
                            bits, i, i);
      absl::StrAppendFormat(&reads, "READ(%s, x%d, input%d, strides%d) ", bits, i, i, i);
    }
    for (size_t i = 0; i < writer_.parameters().size(); ++i) {
      absl::StrAppendFormat(&parameters, ", float p%d", i);
    }
    if (writer_.may_fault()) {
      parameters += ", global int* POINTER(fault)";
      reads += "BIND(fault);";
    }

    ProgramSpec program = walk.Program("elementwise/chain.cl");
    program.Define("LANES", lanes)
        .Define("OUTPUT_BITS", BitsType(ElementSize(chain_.type)))
        .Define("PARAMETERS", parameters)
        .Define("READ_INPUTS", reads)
        .Define("COMPUTE", writer_.code())
        .Define("RESULT", ConvertedBits("to", chain_.type, result_));
    return program;
  }

  const KernelRequest& request_;
  const Chain& chain_;
  const std::map<ValueId, TensorInfo>& infos_;
  FormulaWriter writer_;
  std::map<ValueId, std::string> names_;
  std::string result_;
  // The node's inputs that the kernel reads from memory.
  std::vector<size_t> tensors_;
};

bool SupportsElementwise(const Graph& graph, const Node& node) {
  return Chain::Accepts(graph, node) || IsPlainBatchNorm(graph, node);
}

void ProposeElementwise(const KernelRequest& request, const DeviceInfo& /*device*/,
                        Candidates& candidates) {
  if (request.node.as<Chain>() == nullptr && !HasFormula(request.node, request.inputs)) return;
  const auto build = [&request](KernelBuilder& builder) {
    const Chain chain = Chain::Of(request.graph, request.node);
    const auto infos = chain.Infer(request.inputs);
    if (!infos.ok()) return builder.Fail(infos.status());
    ChainGenerator(request, chain, *infos).Launch(builder);
  };
  candidates.push_back({"chain", build});
}

}  // namespace

const Family kElementwiseFamily = {SupportsElementwise, ProposeElementwise};

}  // namespace sennit::opencl
