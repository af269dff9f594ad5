// Operators that rescale each line of a tensor by its own statistics.
#include <algorithm>

#include "compute/opencl/lanes.h"
#include "compute/opencl/reduction/kernels.h"
#include "compute/opencl/reduction/lines.h"
#include "graph/ops/axes.h"
#include "graph/ops/normalisation.h"
#include "graph/ops/standardisation.h"

namespace sennit::opencl::reduction {
namespace {

using LayerNorm = ops::LayerNormalization;

// As in standardise.cl.
struct Cycle {
  // The lanes must take one element between them, or one each.
  int64_t widest() const { return LaneWidth(repeats == 1 ? period : repeats); }

  cl_uint repeats = 4;
  cl_uint period = 1;
};

// `Settings` in standardise.cl.
struct Standardisation {
  cl_int centred = 0;
  cl_int norm = 0;
  float epsilon = 0;
  Cycle scale = {};
  Cycle bias = {};
};

struct Normalisation {
  std::string_view name;
  // Defines the statistics, and the type of `settings`.
  std::string_view file;
  Argument settings;
  LineShape shape;
  int64_t width;
};

// Whether the axes along which a scale or bias varies are neighbours, as a `Cycle` needs.
bool IsCyclic(const TensorInfo& operand) {
  if (!operand.dims) return false;
  const auto varies = [](const Dim& dim) { return dim != 1; };
  const auto first = std::ranges::find_if(*operand.dims, varies);
  const auto last = std::find_if_not(first, operand.dims->end(), varies);
  if (std::any_of(last, operand.dims->end(), varies)) return false;
  // A free extent in the middle might turn out to be 1.
  return last - first < 3 || std::all_of(first, last, std::mem_fn(&Dim::is_number));
}

Cycle CycleOf(const KernelRequest& request, size_t input) {
  if (!request.has(input) || ElementCount(request.shape(input)) <= 1) return {};
  const Shape whole = request.shape(0);
  const Shape own = request.shape(input);
  Cycle cycle{1, static_cast<cl_uint>(ElementCount(own))};
  for (size_t i = 1; own[own.size() - i] == 1; ++i) cycle.repeats *= whole[whole.size() - i];
  return cycle;
}

Normalisation Standardising(std::string_view name, const Standardisation& settings,
                            const LineShape& shape) {
  return {name, "reduction/standardise.cl", Argument::Bits(settings), shape,
          std::min({shape.widest(), settings.scale.widest(), settings.bias.widest()})};
}

std::optional<Normalisation> ReadNormalisation(const KernelRequest& request) {
  const Node& node = request.node;
  const auto along = [&](int64_t axis, bool and_later) {
    const Shape shape = request.shape(0);
    const size_t begin = ops::AxisIndex(axis, shape.size());
    return LineShape::Around(shape, begin, and_later ? shape.size() : begin + 1);
  };
  if (const auto* op = node.as<ops::Softmax>()) {
    if (op->kind == ops::Softmax::Kind::kHardmax) return std::nullopt;
    const LineShape shape = along(op->axis, false);
    const bool logarithmic = op->kind == ops::Softmax::Kind::kLogSoftmax;
    return Normalisation{"softmax", "reduction/softmax.cl", logarithmic, shape, shape.widest()};
  }
  if (const auto* op = node.as<LayerNorm>()) {
    return Standardising("layer norm",
                         {.centred = op->centred ? 1 : 0,
                          .epsilon = op->epsilon,
                          .scale = CycleOf(request, LayerNorm::kScale),
                          .bias = CycleOf(request, LayerNorm::kBias)},
                         along(op->axis, true));
  }
  if (const auto* op = node.as<ops::LpNormalization>()) {
    return Standardising("lp norm", {.norm = static_cast<cl_int>(op->p)}, along(op->axis, false));
  }
  const auto* op = node.as<ops::GroupNormalization>();
  if (op == nullptr) return std::nullopt;
  const LineShape image = along(1, false);
  const int64_t groups = std::max<int64_t>(op->groups.value_or(image.extent), 1);
  const Cycle channel{static_cast<cl_uint>(image.inner), static_cast<cl_uint>(image.extent)};
  return Standardising("group norm",
                       {.centred = 1, .epsilon = op->epsilon, .scale = channel, .bias = channel},
                       {image.outer * groups, image.extent / groups * image.inner, 1});
}

void BuildNormalisation(KernelBuilder& builder, const KernelRequest& request,
                        const Normalisation& norm, const Lines& lines) {
  const DataType type = request.outputs[0].type;
  ProgramSpec program = LaneProgram(
      {"reduction/functions.cl", norm.file, "reduction/lines.cl", "reduction/normalise.cl"},
      norm.width, request.type(0), type);
  program.Define("P", request.type(request.has(LayerNorm::kScale) ? LayerNorm::kScale : 0));
  program.Define("CHUNKED", lines.chunks() > 1 ? 1 : 0);
  Argument chunks = SharedBuffer();
  if (lines.chunks() > 1) {
    const int64_t count = norm.shape.outer * lines.chunks() * norm.shape.inner;
    chunks = builder.AddScratch(2 * count * sizeof(float));
    lines.Launch(builder, program, "measure_chunks", {norm.settings, Input{0}, chunks});
  }
  const auto if_wanted = [&](size_t output) {
    return output < request.outputs.size() ? Argument(Output{output}) : Argument(SharedBuffer());
  };
  if (type == request.type(0)) builder.AllowInPlace(0);
  lines.Launch(
      builder, program, "normalise",
      {norm.settings, Input{0}, chunks, Output{}, Input{LayerNorm::kScale}, Input{LayerNorm::kBias},
       if_wanted(LayerNorm::kMean), if_wanted(LayerNorm::kInverseDeviation)});
}

}  // namespace

bool SupportsNormalisation(const Graph& graph, const Node& node) {
  const auto is_float = [&](ValueId v) { return v == kNoValue || LowersToFloat(graph, v); };
  if (!std::ranges::all_of(node.inputs, is_float)) return false;
  if (const auto* op = node.as<ops::Softmax>()) return op->kind != ops::Softmax::Kind::kHardmax;
  if (const auto* op = node.as<LayerNorm>()) {
    const auto is_cyclic = [&](ValueId v) { return v == kNoValue || IsCyclic(graph.info(v)); };
    return std::all_of(node.inputs.begin() + 1, node.inputs.end(), is_cyclic) &&
           (node.outputs.size() == 1 || op->statistics_type == DataType::kFloat32);
  }
  return node.as<ops::GroupNormalization>() != nullptr ||
         node.as<ops::LpNormalization>() != nullptr;
}

void ProposeNormalisation(const KernelRequest& request, const DeviceInfo& device,
                          Candidates& candidates) {
  const std::optional<Normalisation> norm = ReadNormalisation(request);
  if (!norm) return;
  ProposeSpreads(norm->name, norm->shape, device, candidates,
                 [&request, &device, norm](KernelBuilder& builder, Spread spread) {
                   BuildNormalisation(builder, request, *norm,
                                      Lines(norm->shape, norm->width, spread, device));
                 });
}

}  // namespace sennit::opencl::reduction
